import json
import os
import socket

import httpx
import pytest
from phoenix.client import Client

import spanmill
from spanmill.client import RequestError, ServerError
from tests.support import otlp
from tests.support.corpus import EXPECTED, send_recording
from tests.support.model_api import KEY
from tests.support.model_events import (
    CACHED_TOKENS,
    COMPLETION_TOKENS,
    PROMPT_TOKENS,
    WRITTEN_TOKENS,
)
from tests.support.server import ROOT

PROVIDERS = pytest.mark.parametrize("provider", ["openai", "official", "anthropic"])
FIND = {"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}


def asking(text, model="echo", provider="openai", **more):
    messages = [{"role": "user", "content": text}]
    return {"provider": provider, "model": model, "messages": messages, **more}


def stored_call(server, project, provider="openai", **parameters):
    attributes = {
        "llm.provider": provider,
        "llm.invocation_parameters": json.dumps({"model": "echo", **parameters}),
        "llm.input_messages.0.message.role": "system",
        "llm.input_messages.0.message.content": "Name a desk.",
        "llm.input_messages.1.message.role": "user",
        "llm.input_messages.1.message.content": "My {{box}} is wet",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": "billing",
    }
    span = otlp.span("answer", "LLM", attributes)
    server.send(otlp.request(project, span))
    return span.span_id.hex()


@PROVIDERS
def test_a_replay_streams_and_is_traced(mill, model_server, spans_of, project, provider):
    span_id = stored_call(model_server, project, service_tier="auto")
    start, *words, done = mill.playground.stream(span_id, provider=provider, model="shout")

    assert [word["text"] for word in words] == ["MY", " {{BOX}}", " IS", " WET"]
    assert done["message"] == {"role": "assistant", "content": "MY {{BOX}} IS WET"}
    assert (start["type"], done["type"], done["finish_reason"]) == ("start", "done", "stop")
    (span,) = spans_of("playground", start["trace_id"])
    assert (span["span_kind"], span["status_code"]) == ("LLM", "OK")
    counts = ("prompt", "completion", "prompt_details.cache_read", "prompt_details.cache_write")
    tokens = [span["attributes"][f"llm.token_count.{name}"] for name in counts]
    assert tokens == [PROMPT_TOKENS, COMPLETION_TOKENS, CACHED_TOKENS, WRITTEN_TOKENS]
    assert span_id in json.dumps(span["attributes"])
    again = mill.playground.draft(start["span_id"])
    assert again["chat"]["messages"] == mill.playground.draft(span_id, project)["chat"]["messages"]
    assert (again["chat"]["parameters"]["service_tier"], again["reply"]) == (
        "auto",
        [done["message"]],
    )


def test_edits_replace_messages_and_merge_parameters(mill, model_server, model_api, project):
    span_id = stored_call(model_server, project, temperature=0.5, seed=1, top_p=0.9)
    messages = [{"role": "user", "content": "Hello {{who}}"}]
    edits = {"temperature": 0, "seed": None}
    mill.playground.replay(span_id, messages=messages, parameters=edits, variables={"who": "Ada"})
    assert model_api.requests[-1].body == {
        "model": "echo",
        "messages": [{"role": "user", "content": "Hello Ada"}],
        "temperature": 0,
        "top_p": 0.9,
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def test_a_call_is_translated_for_anthropic_and_says_what_it_lost(mill, model_api):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    calls = [{"function": {"name": "find", "arguments": {"order": n}}} for n in (1, 2)]
    done = mill.playground.replay(
        provider="anthropic",
        model="echo",
        messages=[
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [picture]},
            {"role": "assistant", "content": "", "tool_calls": calls},
            {"role": "tool", "content": "one"},
            {"role": "tool", "content": "two"},
        ],
        tools=[FIND],
        parameters={
            "max_completion_tokens": 9,
            "stop": "END",
            "seed": 1,
            "temperature": 0,
            "service_tier": "default",
            "tool_choice": "required",
            "parallel_tool_calls": False,
            "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {}}},
        },
    )
    body = model_api.requests[-1].body
    shown, used, results = (message["content"] for message in body.pop("messages"))
    assert shown[0]["source"] == {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    assert [use["input"] for use in used] == [{"order": 1}, {"order": 2}]
    assert [result["tool_use_id"] for result in results] == [use["id"] for use in used]
    assert body == {
        "model": "echo",
        "system": [{"type": "text", "text": "Be brief."}],
        "tools": [{"name": "find", "input_schema": {"type": "object"}}],
        "tool_choice": {"type": "any", "disable_parallel_tool_use": True},
        "output_config": {"format": {"type": "json_schema", "schema": {}}},
        "max_tokens": 9,
        "stop_sequences": ["END"],
        "service_tier": "standard_only",
        "stream": True,
    }
    assert done["notes"] == [
        f"anthropic takes no {n}, so it is left out." for n in ("seed", "temperature")
    ]


def test_a_call_is_translated_for_the_responses_api(mill, model_api):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    schema = {"name": "a", "schema": {"type": "object"}}
    done = mill.playground.replay(
        provider="official",
        model="echo",
        messages=[
            {"role": "user", "content": [picture]},
            {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "find"}}]},
            {"role": "tool", "content": "one"},
        ],
        tools=[FIND],
        parameters={
            "max_tokens": 9,
            "seed": 1,
            "reasoning_effort": "low",
            "tool_choice": {"type": "function", "function": {"name": "find"}},
            "response_format": {"type": "json_schema", "json_schema": schema},
        },
    )
    (request,) = model_api.requests
    image = {"type": "input_image", "image_url": picture["image_url"]["url"], "detail": "auto"}
    assert request.path == "/v1/responses"
    assert request.body == {
        "model": "echo",
        "input": [
            {"role": "user", "content": [image]},
            {"type": "function_call", "call_id": "c", "name": "find", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "one"},
        ],
        "tools": [{"type": "function", "strict": False, **FIND["function"]}],
        "tool_choice": {"type": "function", "name": "find"},
        "text": {"format": {"type": "json_schema", **schema}},
        "reasoning": {"effort": "low"},
        "max_output_tokens": 9,
        "store": False,
        "stream": True,
    }
    assert done["notes"] == ["official takes no seed, so it is left out."]


@pytest.mark.parametrize(
    ("path", "fields", "cause"),
    [
        ("messages", {"max_tokens": 1, "temperature": 0}, "temperature: Extra inputs"),
        ("messages", {"max_tokens": 1, "service_tier": "default"}, "service_tier: must be one of"),
        ("messages", {}, "max_tokens is required"),
        ("chat/completions", {"top_k": 1}, "top_k: Extra inputs"),
        ("responses", {}, "messages: Extra inputs"),
    ],
)
def test_the_stand_in_refuses_what_the_sdks_types_refuse(model_api, path, fields, cause):
    body = {"model": "echo", "messages": [{"role": "user", "content": "hi"}], **fields}
    reply = httpx.post(f"{model_api.url}/v1/{path}", json=body, headers={"x-api-key": KEY})
    assert (reply.status_code, cause in reply.text) == (400, True), reply.text


@PROVIDERS
def test_a_reply_that_is_no_whole_answer_says_so(mill, provider):
    for model, note in (("truncated", "cut off"), ("refusing", "refused")):
        [said] = mill.playground.replay(**asking("hi", model, provider))["notes"]
        assert note in said
    if provider == "anthropic":
        with pytest.raises(ServerError, match="did not match the schema"):
            mill.playground.replay(**asking("hi", "off-schema", provider))
    else:
        assert "filter" in mill.playground.replay(**asking("hi", "filtered", provider))["notes"][0]


@PROVIDERS
def test_an_overload_in_mid_answer_is_retried(mill, provider):
    events = list(mill.playground.stream(**asking("one two", "overloaded-once", provider)))
    assert [event["type"] for event in events] == ["start", "text", "retry", "text", "text", "done"]
    assert events[-1]["message"]["content"] == "one two"


@PROVIDERS
def test_tool_calls_stream(mill, provider):
    _, *pieces, done = mill.playground.stream(**asking("a b", "tool", provider, tools=[FIND]))
    function = {"name": "find", "arguments": '{"text": "a b"}'}
    assert "".join(piece["arguments"] for piece in pieces) == function["arguments"]
    assert done["message"]["tool_calls"] == [
        {"id": "call_1", "type": "function", "function": function}
    ]
    assert done["finish_reason"] == "tool_calls"


def test_line_separators_survive_the_stream(mill):
    text = "a\u2028b\n\ndata: c\x85d"
    assert mill.playground.replay(**asking(text))["message"]["content"] == text


def test_half_a_character_from_the_model_does_not_sink_the_call(mill, model_api):
    model_api.answers["hi"] = "\ufeffcut \ud83d"
    assert mill.playground.replay(**asking("hi"))["message"]["content"] == "\ufeffcut \ufffd"


def test_every_recorded_convention_replays_on_every_api(mill, model_server, project):
    for folder in EXPECTED:
        send_recording(model_server, folder, project)
    params = {"span_kind": "LLM", "limit": 1000}
    spans = model_server.http.get(f"/v1/projects/{project}/spans", params=params).json()["data"]
    # One span for each set of attribute names: the others differ only in their words.
    shapes = {frozenset(span["attributes"]): span["context"]["span_id"] for span in spans}
    drafts = [mill.playground.draft(span_id, project) for span_id in shapes.values()]
    distinct = {json.dumps(d["chat"]): d["span_id"] for d in drafts if d["chat"]["messages"]}
    assert len(distinct) > 20
    for span_id in distinct.values():
        for provider in ("openai", "official", "anthropic"):
            done = mill.playground.replay(span_id, project=project, provider=provider, model="echo")
            assert done["finish_reason"] == "stop"


@PROVIDERS
def test_words_arrive_before_the_end_and_hanging_up_ends_the_call(mill, model_api, provider):
    events = mill.playground.stream(**asking("one two", "held", provider))
    assert [next(events)["type"], next(events)["text"]] == ["start", "one"]
    events.close()
    assert model_api.abandoned.wait(30)


@PROVIDERS
def test_a_rate_limit_is_retried(mill, model_api, provider):
    assert mill.playground.replay(**asking("hi", "rate-limited", provider))["error"] is None
    assert len(model_api.requests) == 3


@pytest.mark.parametrize("provider", ["openai", "official", "gateway"])
@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("over-quota", "answered 429: Rate limit reached."),
        ("broken", "answered 500: Upstream [hidden]"),
        ("missing", "answered 404: The model `missing` does not exist."),
        ("cut", "broke off"),
        ("overloaded", "failed while answering: Overloaded"),
    ],
)
def test_a_failure_is_reported_and_traced_without_secrets(
    mill, model_api, spans_of, provider, model, cause
):
    events = list(mill.playground.stream(**asking("one two", model, provider)))
    assert events[-1]["type"] == "error"
    assert cause in events[-1]["error"]
    (span,) = spans_of("playground", events[0]["trace_id"])
    assert (span["status_code"], span["status_message"]) == ("ERROR", events[-1]["error"])
    for secret in (KEY, model_api.url.removeprefix("http://"), "127.0.0.1", "tenant-4711"):
        assert secret not in json.dumps([events, span])


def test_a_refused_key_is_not_quoted_even_in_part(mill):
    with pytest.raises(ServerError, match="stale refused the server's key") as failure:
        mill.playground.replay(**asking("hi", provider="stale"))
    assert "6789" not in str(failure.value)


def test_providers_are_listed_without_keys_or_addresses(mill):
    listed = {provider.pop("name"): provider for provider in mill.playground.providers()}
    assert listed["local"] == {"api": "openai", "models": ["echo"], "problem": None}
    assert listed["gateway"] == {"api": "anthropic", "models": [], "problem": None}
    assert "Set A_VARIABLE_THAT_IS_NOT_SET" in listed["unset"]["problem"]
    with pytest.raises(RequestError, match="has no key for unset"):
        mill.playground.replay(**asking("hi", provider="unset"))


def test_one_provider_never_gets_the_credentials_of_another(mill, model_api):
    mill.playground.replay(**asking("hi"))
    parameters = {"guided_choice": ["a"], "extra_body": {"top_k": 3}}
    mill.playground.replay(**asking("hi", provider="local", parameters=parameters))
    standard, local = model_api.requests
    for secret in (KEY, "private"):
        assert secret in json.dumps(standard.headers)
        assert secret not in json.dumps(local.headers)
    assert (local.body["guided_choice"], local.body["top_k"]) == (["a"], 3)


@PROVIDERS
@pytest.mark.parametrize(
    "name", ["extra_headers", "extra_query", "base_url", "api_base", "api_key", "timeout", "model"]
)
def test_a_request_cannot_set_options_of_the_sdk(mill, model_api, provider, name):
    smuggled = {name: f"{model_api.url}/elsewhere"}
    for parameters in (smuggled, {"extra_body": smuggled}):
        with pytest.raises(RequestError, match=f"'{name}' is not a model parameter"):
            mill.playground.replay(**asking("hi", provider=provider, parameters=parameters))
    assert not model_api.requests


def test_neither_can_a_span_or_a_field_of_the_request(mill, model_server, model_api, project):
    with pytest.raises(RequestError, match="base_url: Extra inputs"):
        mill.playground.replay(**asking("hi", base_url=model_api.url))
    span_id = stored_call(
        model_server, project, extra_headers={"x-smuggled": "1"}, maxOutputTokens=5
    )
    done = mill.playground.replay(span_id)
    assert done["notes"] == ["The span's parameter extra_headers is left out."]
    (request,) = model_api.requests
    assert "x-smuggled" not in json.dumps([request.headers, request.body])
    assert request.body["max_tokens"] == 5


def test_a_span_goes_to_no_other_provider_unless_one_is_named(mill, model_server, project):
    span_id = stored_call(model_server, project, provider="ollama")
    with pytest.raises(RequestError, match=r"no provider named 'ollama'\. Choose one of openai"):
        mill.playground.replay(span_id)
    assert mill.playground.replay(span_id, provider="local")["provider"] == "local"


def test_variables_typed_into_a_replay_are_filled_or_explained(mill, model_server, project):
    with_braces = stored_call(model_server, project)
    chat = mill.playground.draft(with_braces)["chat"]
    chat["messages"][1]["content"] += " {{who}}"
    [note] = mill.playground.replay(with_braces, chat=chat, variables={"who": "Ada"})["notes"]
    assert "Variables are off, so {{who}}" in note

    plain = mill.playground.replay(**asking("Hello"))["span_id"]
    chat = mill.playground.draft(plain)["chat"]
    chat["messages"][0]["content"] += " {{who}}"
    done = mill.playground.replay(plain, chat=chat, variables={"who": "Ada"})
    assert done["message"]["content"] == "Hello Ada"


def test_spans_that_cannot_be_replayed_say_why(mill, model_server, project):
    tool, silent = otlp.span("lookup", "TOOL"), otlp.span("chat", "LLM")
    model_server.send(otlp.request(project, tool, silent))
    for span_id, cause in (
        (tool.span_id.hex(), "Only an LLM span"),
        (silent.span_id.hex(), "records no messages"),
        ("0123456789abcdef", "There is no span"),
        ("\0", "not a span id"),
    ):
        with pytest.raises(RequestError, match=cause):
            mill.playground.replay(span_id)


def test_a_replay_is_saved_as_a_prompt_that_applies_to_other_spans(
    mill, model_server, model_api, project
):
    span_id = stored_call(model_server, project, max_completion_tokens=20)
    chat = mill.playground.draft(span_id)["chat"] | {"provider": "gateway"}
    chat["messages"] = [
        {"role": "system", "content": "Name a team."},
        {"role": "user", "content": "Hi"},
    ]
    mill.prompts.save(project, chat, "From a replay", tags=["staging"])

    stored = Client(base_url=model_server.url).prompts.get(prompt_identifier=project, tag="staging")
    formatted = stored.format()
    assert (formatted["system"], formatted["max_tokens"]) == ("Name a team.", 20)
    done = mill.playground.replay(span_id, prompt=f"{project}@staging")
    assert (done["provider"], done["message"]["content"]) == ("gateway", "My {{box}} is wet")
    assert model_api.requests[-1].body["system"][0]["text"] == "Name a team."


def test_a_missing_package_a_slow_model_and_a_dead_one_are_named(start_server, model_api, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['anthropic'] = None")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = f"""
            [playground]
            timeout_seconds = 1.5
            max_retries = 0
            providers.odd.base_url = "http://127.0.0.1:secret/v1"
            providers.dead.base_url = "http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        """
        env = model_api.environment | {"PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path}"}
        with spanmill.Client(start_server(config=config, env=env).url) as own:
            with pytest.raises(RequestError, match=r"pip install 'spanmill\[playground\]'"):
                own.playground.replay(**asking("hi", provider="anthropic"))
            with pytest.raises(ServerError, match=r"openai did not finish in 1\.5 seconds"):
                own.playground.replay(**asking("one two", "held"))
            with pytest.raises(RequestError, match="base URL or proxy for odd is not valid"):
                own.playground.replay(**asking("hi", provider="odd"))
            with pytest.raises(ServerError, match="dead cannot be reached"):
                own.playground.replay(**asking("hi", provider="dead"))
