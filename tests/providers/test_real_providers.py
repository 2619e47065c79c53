"""Calls to real models. Each provider's tests run only when its variable is set, and cost cents.

    SPANMILL_TEST_OPENAI_KEY, SPANMILL_TEST_ANTHROPIC_KEY   a key
    SPANMILL_TEST_LOCAL_URL                                 a compatible server, with its /v1
    SPANMILL_TEST_<PROVIDER>_MODEL                          another model than the default

The usual key variables are not read, so that nobody pays by accident. The tests ask for forms of
answer, not for good ones, so a very small model passes too.
"""

import io
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import openai
import pytest

import spanmill
from curation.models.providers import OFFICIAL_URLS
from tests.support import otlp
from tests.support.server import Server

MODELS = {"openai": "gpt-6-luna", "anthropic": "claude-haiku-5-5", "local": "local"}
CITY = {"type": "string", "enum": ["Oslo", "Rome"]}
SCHEMA = {"type": "object", "properties": {"city": CITY}, "required": ["city"]}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}
ASKED = {"role": "user", "content": "What is the weather in Oslo?"}
CALL = {"id": "c1", "function": {"name": "weather", "arguments": {"city": "Rome"}}}
# A small model calls a tool only once it has seen it done.
EARLIER = [
    {"role": "user", "content": "What is the weather in Rome?"},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "content": "Sun."},
]


class Throttle(BaseHTTPRequestHandler):
    """Answers 429 twice, and then passes requests on to the provider."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests += 1
        reply = httpx.Response(429, json={"error": {"message": "Slow down."}})
        if self.server.requests > 2:
            headers = {k: v for k, v in self.headers.items() if k.lower() != "host"}
            url = self.server.upstream + self.path
            reply = httpx.post(url, content=body, headers=headers, timeout=120)
        self.send_response(reply.status_code)
        self.send_header("content-type", reply.headers["content-type"])
        self.send_header("retry-after", "1")
        self.end_headers()
        self.wfile.write(reply.content)


class Real:
    def __init__(self, name, url, key, folder):
        self.name, self.url, self.key = name, url, key
        self.model = os.getenv(f"SPANMILL_TEST_{name.upper()}_MODEL", MODELS[name])
        self.chosen = {"provider": name, "model": self.model}
        self.throttle = ThreadingHTTPServer(("127.0.0.1", 0), Throttle)
        self.throttle.upstream, self.throttle.requests = url, 0
        threading.Thread(target=self.throttle.serve_forever, daemon=True).start()
        shared = f'api = "{"anthropic" if name == "anthropic" else "openai"}", api_key_env = "KEY"'
        config = f"""
            [playground.providers]
            {name} = {{{shared}, base_url = "{url}"}}
            throttled = {{{shared}, responses = {str(name == "openai").lower()}, \
                base_url = "http://127.0.0.1:{self.throttle.server_port}"}}
        """
        self.server = Server(folder / "data", config=config, env={"KEY": key})
        self.mill = spanmill.Client(self.server.url)


@pytest.fixture(scope="module", params=MODELS)
def real(request, tmp_path_factory):
    name = request.param
    variable = f"SPANMILL_TEST_{name.upper()}_{'URL' if name == 'local' else 'KEY'}"
    if not (value := os.getenv(variable)):
        pytest.skip(f"{variable} is not set")
    url, key = (value, "unused") if name == "local" else (OFFICIAL_URLS[name], value)
    made = Real(name, url, key, tmp_path_factory.mktemp(name))
    yield made
    made.mill.close()
    made.server.stop()
    made.throttle.shutdown()


def test_a_reply_streams_and_one_that_is_cut_off_says_so(real):
    messages = [{"role": "user", "content": "Write a long story about a lighthouse."}]
    parameters = {"max_tokens": 24, "service_tier": "default"}
    if real.name == "openai":
        parameters["reasoning_effort"] = "none"
    _, *pieces, done = real.mill.playground.stream(
        **real.chosen, messages=messages, parameters=parameters
    )
    assert done["error"] is None
    assert "".join(p["text"] for p in pieces if p["type"] == "text") == done["message"]["content"]
    assert len(pieces) > 1 and done["tokens"]["prompt"] > 0 < done["tokens"]["completion"]
    assert done["notes"] == ["The reply was cut off at the token limit."]


def test_a_tool_is_called_and_its_result_is_taken(real):
    asking = real.chosen | {"tools": [WEATHER]}
    parameters = {"max_tokens": 60 if real.name == "local" else 2000}
    first = real.mill.playground.replay(
        **asking, messages=[*EARLIER, ASKED], parameters=parameters | {"tool_choice": "required"}
    )
    call = first["message"]["tool_calls"][0]
    assert json.loads(call["function"]["arguments"])["city"] in CITY["enum"]
    result = {"role": "tool", "tool_call_id": call["id"], "content": "Rain."}
    said = [*EARLIER, ASKED, first["message"] | {"tool_calls": [call]}, result]
    second = real.mill.playground.replay(
        **asking, messages=said, parameters=parameters | {"tool_choice": "none"}
    )
    assert second["message"]["content"]


def test_a_rate_limit_is_waited_out(real):
    done = real.mill.playground.replay(
        provider="throttled", model=real.model, messages=[ASKED], parameters={"max_tokens": 200}
    )
    assert (done["error"], real.throttle.requests) == (None, 3)


def test_the_judge_gives_a_verdict(real, project):
    turn = {"input.value": "What is two and two?", "output.value": "Five."}
    real.server.send(otlp.request(project, otlp.span("turn", "AGENT", turn)))
    preview = real.mill.judges.preview(project=project, criteria="It is right.", **real.chosen)
    [verdict] = preview["verdicts"]
    assert verdict["error"] is None
    assert verdict["label"] in (("pass", "fail") if real.name == "local" else ("fail",))


def test_a_fine_tuning_file_is_taken(real, project):
    if real.name == "anthropic":
        pytest.skip("The file is in OpenAI's form.")
    example = {
        "input": {"messages": EARLIER, "tools": [WEATHER]},
        "output": {"messages": [{"role": "assistant", "content": "It is sunny."}]},
    }
    real.mill.datasets.add(project, [example])
    real.mill.datasets.export(project, file := io.BytesIO(), "openai")
    line = json.loads(file.getvalue())
    with openai.OpenAI(base_url=real.url, api_key=real.key) as sdk:
        if real.name == "openai":
            sent = sdk.files.create(file=("tuning.jsonl", file.getvalue()), purpose="fine-tune")
            status = sdk.files.wait_for_processing(sent.id).status
            sdk.files.delete(sent.id)
            assert status == "processed"
        else:  # It has no file API, so it shows only that the conversation is well formed.
            messages = [
                {k: v for k, v in m.items() if k != "weight"} for m in line["messages"][:-1]
            ]
            reply = sdk.chat.completions.create(
                model=real.model, messages=messages, tools=line["tools"], max_tokens=16
            )
            assert reply.usage.completion_tokens > 0
