import json
import typing

import anthropic
import httpx
import openai
import pytest
from phoenix.client.__generated__ import v1
from phoenix.client.types import PromptVersion

from spanmill.client import RequestError
from tests.support.model_api import KEY, ModelApi

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}


@pytest.fixture(scope="module")
def model_api():
    api = ModelApi()
    yield api
    api.stop()


def create(phoenix, name, system, **options):
    messages = [
        {"role": "system", "content": system},
        {"role": "user", "content": "Note: {{note}}"},
    ]
    version = PromptVersion(messages, model_name="tiny-1", **options)
    return phoenix.prompts.create(name=name, prompt_description="Desks", version=version)


def system_text(prompt):
    return prompt.format(variables={"note": "-"})["messages"][0]["content"]


def round_trip(phoenix, name, version):
    phoenix.prompts.create(name=name, version=version)
    return phoenix.prompts.get(prompt_identifier=name)


def test_a_name_gains_versions_and_keeps_its_description(phoenix, client, project):
    first = create(phoenix, project, "Draft one.")
    version = PromptVersion([{"role": "system", "content": "Draft two."}], model_name="tiny-2")
    second = phoenix.prompts.create(name=project, prompt_description="Other", version=version)

    latest = phoenix.prompts.get(prompt_identifier=project)
    assert (latest.id, system_text(latest)) == (second.id, "Draft two.")
    assert system_text(phoenix.prompts.get(prompt_version_id=first.id)) == "Draft one."
    (listed,) = client.prompts.list(project.upper())
    assert (listed["description"], listed["version_count"]) == ("Desks", 2)
    assert phoenix.prompts.get(prompt_identifier=listed["id"]).id == second.id


def test_a_tag_moves_between_versions(phoenix, client, project):
    ids = [create(phoenix, project, text).id for text in ("Draft one.", "Draft two.")]
    with pytest.raises(ValueError, match="not found"):
        phoenix.prompts.get(prompt_identifier=project, tag="live")
    for version_id in ids:
        phoenix.prompts.tags.create(prompt_version_id=version_id, name="live", description="Prod")
        assert phoenix.prompts.get(prompt_identifier=project, tag="live").id == version_id
    tags = [phoenix.prompts.tags.list(prompt_version_id=each) for each in ids]
    assert [[(t["name"], t["description"]) for t in each] for each in tags] == [
        [],
        [("live", "Prod")],
    ]

    client.prompts.untag(project, "live")
    with pytest.raises(RequestError, match="tagged 'live'"):
        client.prompts.get(f"{project}@live")


def test_update_changes_only_what_it_names_and_delete_frees_no_id(phoenix, project):
    old = create(phoenix, project, "Draft one.")
    phoenix.prompts.tags.create(prompt_version_id=old.id, name="live")
    updated = phoenix.prompts.update(prompt_identifier=project, prompt_metadata={"n": 2**70})
    assert (updated["description"], updated["metadata"]) == ("Desks", {"n": 2**70})
    updated = phoenix.prompts.update(prompt_identifier=project, prompt_description=None)
    assert (updated["description"], updated["metadata"]) == (None, {"n": 2**70})

    phoenix.prompts.delete(prompt_identifier=project)
    create(phoenix, project, "Again.")
    for reference in ({"prompt_version_id": old.id}, {"prompt_identifier": project, "tag": "live"}):
        with pytest.raises(ValueError, match="not found"):
            phoenix.prompts.get(**reference)


def test_an_openai_request_comes_back_whole_and_the_sdk_accepts_it(phoenix, project, model_api):
    call = {
        "id": "c1",
        "type": "function",
        "function": {"name": "find", "arguments": '{"order":7}'},
    }
    request = {
        "model": "echo",
        "messages": [
            {"role": "developer", "content": "Use {{braces}} for {shop}."},
            {"role": "assistant", "tool_calls": [call, call | {"id": "c2"}]},
            {"role": "tool", "tool_call_id": "c1", "content": '{"sent": true}'},
            {"role": "tool", "tool_call_id": "c2", "content": "late"},
            {"role": "user", "content": "Note: {note}"},
        ],
        "tools": [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}],
        "tool_choice": {"type": "function", "function": {"name": "find"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}},
        "temperature": 0.25,
        "max_completion_tokens": 50,
        "stop": ["END"],
        "reasoning_effort": "low",
    }
    stored = round_trip(
        phoenix, project, PromptVersion.from_openai(request, template_format="F_STRING")
    )

    with openai.OpenAI(base_url=f"{model_api.url}/v1", api_key=KEY) as sdk:
        reply = sdk.chat.completions.create(
            **stored.format(variables={"shop": "Ada", "note": "Wet"})
        )
    assert reply.choices[0].message.content == "Note: Wet"
    request["messages"][0]["content"] = "Use {braces} for Ada."
    request["messages"][-1]["content"] = "Note: Wet"
    assert model_api.requests[-1].body == request


def test_an_anthropic_request_comes_back_whole_and_the_sdk_accepts_it(phoenix, project, model_api):
    use = {"type": "tool_use", "id": "c1", "name": "find", "input": {"order": 7}}
    request = {
        "model": "echo",
        "max_tokens": 2000,
        "system": "Work for {{shop}}.",
        "messages": [
            {"role": "user", "content": "Where?"},
            {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, use]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "x"}],
            },
            {"role": "user", "content": "Note: {{note}}"},
        ],
        "tools": [{"name": "find", "description": "Finds.", "input_schema": SCHEMA}],
        "tool_choice": {"type": "any", "disable_parallel_tool_use": True},
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "stop_sequences": ["END"],
    }
    stored = round_trip(phoenix, project, PromptVersion.from_anthropic(request))

    with anthropic.Anthropic(base_url=model_api.url, api_key=KEY) as sdk:
        reply = sdk.messages.create(**stored.format(variables={"shop": "Ada", "note": "Wet"}))
    assert reply.content[0].text == "Note: Wet"
    request["messages"][-1]["content"] = "Note: Wet"
    assert model_api.requests[-1].body == request | {"system": "Work for Ada."}


def test_what_the_client_saves_comes_back_equal(phoenix, client, project):
    def result(call_id, value):
        return {"type": "tool_result", "tool_call_id": call_id, "tool_result": value}

    words = [{"type": "text", "text": text} for text in ("one", "two")]
    call = {"type": "function", "name": "find", "arguments": '{"order": 7}'}
    messages = [
        {"role": "system", "content": "Work for {{shop}}."},
        {
            "role": "model",
            "content": [{"type": "tool_call", "tool_call_id": "a", "tool_call": call}],
        },
        {"role": "user", "content": [words[0], result("a", words), result("b", None), words[1]]},
        {"role": "tool", "content": [result("c", {"n": 1}), result("c", "more")]},
        {"role": "tool", "content": [result("d", 1.5)]},
    ]
    version = PromptVersion(messages, model_name="gemini", model_provider="GOOGLE")
    version._invocation_parameters["google"]["top_k"] = 20.0
    assert round_trip(phoenix, project, version)._dumps() == version._dumps()
    assert client.prompts.get(project)["chat"]["messages"][2]["content"] == "one\ntwo"


def test_a_tag_made_of_digits_takes_no_versions_place(phoenix, client, project):
    first, _ = (create(phoenix, project, text) for text in ("One.", "Two."))
    for name in ("2", "7"):
        phoenix.prompts.tags.create(prompt_version_id=first.id, name=name)
    assert [client.prompts.get(f"{project}@{at}")["number"] for at in ("2", "tag:2")] == [2, 1]
    assert phoenix.prompts.get(prompt_identifier=project, tag="2").id == first.id
    with pytest.raises(RequestError, match="@tag:7"):
        client.prompts.get(f"{project}@7")


def test_every_provider_formats_as_it_did_before_it_was_stored(phoenix, project):
    for provider in typing.get_args(typing.get_type_hints(v1.PromptVersionData)["model_provider"]):
        messages = [{"role": "user", "content": "{{note}}"}, {"role": "ai", "content": "Yes"}]
        version = PromptVersion(messages, model_name="m", model_provider=provider)
        stored = round_trip(phoenix, project, version)
        before, after = (
            dict(v.format(variables={"note": "-"}, sdk="openai")) for v in (version, stored)
        )
        assert after == before, provider


@pytest.mark.parametrize(
    "name", ["Upper", "has space", "-edge", "a/b", "a@b", "nul\0", "x" * 201, "a\n"]
)
def test_bad_names_are_refused(phoenix, name):
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        create(phoenix, name, "Draft.")
    assert refusal.value.response.status_code == 422
    assert "lowercase letters" in refusal.value.response.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"template": {"type": "chat", "messages": []}}, "at least one message"),
        ({"template": {"type": "string", "template": "x"}}, "template.type"),
        ({"template_format": "F_STRING"}, "malformed"),
        ({"invocation_parameters": {"type": "anthropic", "anthropic": {}}}, "must have the form"),
        ({"invocation_parameters": {"type": "openai", "openai": {"stop": "END"}}}, "'stop'"),
        (
            {"invocation_parameters": {"type": "openai", "openai": {"top_p": float("nan")}}},
            "'top_p'",
        ),
        ({"response_format": {"type": "json_schema"}}, "'response_format'"),
        ({"model_name": "half \ud800"}, "surrogate"),
    ],
)
def test_a_version_that_could_not_be_formatted_is_refused(server, project, change, cause):
    template = {"type": "chat", "messages": [{"role": "user", "content": "{"}]}
    version = {"model_provider": "OPENAI", "model_name": "m", "template": template} | change
    body = json.dumps({"prompt": {"name": project}, "version": version})
    reply = server.http.post(
        "/v1/prompts", content=body, headers={"content-type": "application/json"}
    )
    assert (reply.status_code, cause in reply.text) == (422, True), reply.text
    assert server.http.get(f"/v1/prompts/{project}").status_code == 404


def test_lists_page(phoenix, server, project):
    for name in "aaabc":
        create(phoenix, f"{project}-{name}", "Draft.")

    def pages(path, key, **params):
        while True:
            reply = server.http.get(path, params={"limit": 2, **params}).json()
            yield [item[key] for item in reply["data"]]
            if not (cursor := reply["next_cursor"]):
                return
            params["cursor"] = cursor

    assert list(pages("/v1/prompts", "version_count", search=project)) == [[3, 1], [1]]
    assert list(pages(f"/v1/prompts/{project}-a/versions", "number")) == [[3, 2], [1]]


def test_the_commands_list_show_diff_tag_and_delete(phoenix, server, project):
    create(phoenix, project, "Be brief.\nName a desk.")
    create(phoenix, project, "Be brief.\nName a \x1b[2Jteam.")

    assert server.cli("prompts", "tag", f"{project}@1", "live").stdout.endswith("version 1.\n")
    row = server.cli("prompts", "list", project).stdout.splitlines()[-1]
    assert row.split() == [project, "2", "tiny-1", "live=1", "Desks"]
    shown = server.cli("prompts", "show", f"{project}@live").stdout
    assert "variables: note\n" in shown
    assert "[system]\n  Be brief.\n  Name a desk.\n" in shown
    changes = server.cli("prompts", "diff", f"{project}@live", project).stdout
    assert "    Be brief.\n-   Name a desk.\n+   Name a \\x1b[2Jteam.\n" in changes

    mistyped = server.cli("prompts", "show", f"{project}@liv")
    assert (mistyped.returncode, "Did you mean 'live'?" in mistyped.stderr) == (2, True)
    assert server.cli("prompts", "delete", project, "--yes").returncode == 0
    assert server.http.get(f"/v1/prompts/{project}").status_code == 404
