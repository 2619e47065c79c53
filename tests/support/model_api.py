"""A stand-in for OpenAI's and Anthropic's APIs on loopback. It streams, calls tools and fails.

The model's name picks the behaviour:

    echo           answers with the last user message (as does any name not listed here)
    shout          the same in capitals
    tool           calls the first tool with {"text": the last user message}
    judge          a verdict: pass if the response holds the expected one, ignoring case
    critic         a verdict: fail if the response holds "wrong", and none if it holds "gibberish"
    lenient        a verdict: pass. It refuses a response_format.
    held           sends one word, then waits until `release` is set
    rate-limited   429 the first two times for each conversation, then as echo
    over-quota     always 429
    broken         500, with the key and the address in the message
    missing        404
    cut            drops the connection in mid-answer
    overloaded     sends an error event in mid-answer
    overloaded-once  does so the first time for each conversation, then as echo
    agent          calls the tools named in the last user message in turn, then says their results
    truncated, filtered, refusing, off-schema   end the answer early, as the name says

A last user message that starts with `!name ` behaves as that model does. `answers` maps a last
user message to a set reply. A request that its SDK's types do not allow gets 400, except under
/keyless/, which stands for a compatible server with parameters of its own.
"""

import functools
import importlib
import json
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import model_events
from tests.support.sdk_types import fault_in

KEY = "sk-mock-7f3a9c1e5b"

_EVENTS = {
    "completions": model_events.chat_events,
    "responses": model_events.responses_events,
    "messages": model_events.anthropic_events,
}
_REQUEST_TYPES = {
    "completions": ("openai.types.chat.completion_create_params", "CompletionCreateParams"),
    "responses": ("openai.types.responses.response_create_params", "ResponseCreateParams"),
    "messages": ("anthropic.types.message_create_params", "MessageCreateParams"),
}
_EARLY_ENDS = ("truncated", "filtered", "refusing", "off-schema")


@dataclass
class Received:
    path: str
    headers: dict
    body: dict


class ModelApi:
    def __init__(self):
        self.requests = []
        self.answers = {}
        self.fault = None
        """While it is set, every model behaves as this one."""
        self.release = threading.Event()
        self.abandoned = threading.Event()
        """Set when a caller hangs up on a held answer."""
        self.attempts = Counter()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def environment(self):
        """Points a Spanmill server's `openai` and `anthropic` providers here."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
        }

    def reset(self):
        self.fault = None
        for state in (self.requests, self.answers, self.attempts, self.release, self.abandoned):
            state.clear()

    def stop(self):
        self.release.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        api = self.server.api
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        api.requests.append(Received(self.path, headers, body))
        route = self.path.rpartition("/")[2]
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if key != KEY and not self.path.startswith("/keyless/"):
            return self._refuse(401, f"Incorrect API key provided: {key[:8]}***{key[-4:]}")
        typed = None if self.path.startswith("/keyless/") else fault_in(body, _request_type(route))
        if fault := typed or (_anthropic_fault if route == "messages" else _openai_fault)(body):
            return self._refuse(400, fault)

        messages = _messages(body)
        users = [_text(m) for m in messages if m["role"] == "user" and not _results([m])]
        asked = users[-1] if users else ""
        model = api.fault or (asked[1:].split()[0] if asked.startswith("!") else body["model"])
        api.attempts[conversation := json.dumps(messages)] += 1
        if model == "over-quota" or (model == "rate-limited" and api.attempts[conversation] <= 2):
            return self._refuse(429, "Rate limit reached.")
        if model == "broken":
            return self._refuse(500, f"Upstream {api.url}{self.path} failed for key {key}.")
        if model == "lenient" and "response_format" in body:
            return self._refuse(400, "This response_format type is unavailable.")
        if model == "missing":
            return self._refuse(404, "The model `missing` does not exist.")

        text, call = api.answers.get(asked, asked.upper() if model == "shout" else asked), None
        if model == "tool":
            tool = body["tools"][0]
            text, call = "", (tool.get("function", tool)["name"], json.dumps({"text": asked}))
        elif model == "agent":
            results, names = _results(messages), asked.split()
            text = " ".join(results)
            if len(results) < len(names):
                text, call = "", (names[len(results)], json.dumps({"order": 7}))
        elif model in ("judge", "critic", "lenient"):
            text = _verdict(model, json.loads(asked))
        elif model == "overloaded-once" and api.attempts[conversation] == 1:
            model = "overloaded"
        if not body.get("stream"):
            whole = {"messages": model_events.anthropic_message}
            return self._send(200, whole.get(route, model_events.chat_completion)(model, text))
        events = _EVENTS[route](body, text, call, model if model in _EARLY_ENDS else None)
        try:
            self._stream(list(events), model, route)
        except OSError:
            api.abandoned.set()
        return None

    def _stream(self, events, model, route):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        first_word = 1 if route == "completions" else 2
        if model in ("cut", "overloaded"):
            error = model_events.OVERLOADED[route]
            events = events[: first_word + 1] + ([error] if model == "overloaded" else [])
        for place, event in enumerate(events):
            name = f"event: {event['type']}\n" if route != "completions" else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())
            while (
                model == "held" and place == first_word and not self.server.api.release.wait(0.02)
            ):
                self.wfile.write(b": waiting\n\n")

    def _refuse(self, status, message):
        self._send(status, {"type": "error", "error": {"type": "api_error", "message": message}})

    def _send(self, status, content):
        with suppress(OSError):
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("retry-after-ms", "5")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())


@functools.cache
def _request_type(route):
    module, name = _REQUEST_TYPES[route]
    return getattr(importlib.import_module(module), name)


def _messages(body):
    """The Responses API's items become the messages of Chat Completions."""

    def message(item):
        match item:
            case {"type": "function_call", "call_id": call_id}:
                return {"role": "assistant", "tool_calls": [{"id": call_id, "function": item}]}
            case {"type": "function_call_output", "call_id": call_id, "output": output}:
                return {"role": "tool", "tool_call_id": call_id, "content": output}
        return item

    return [message(item) for item in body.get("messages", body.get("input", ()))]


def _results(messages):
    parts = [p for m in messages if isinstance(m.get("content"), list) for p in m["content"]]
    blocks = [part for part in parts if part["type"] == "tool_result"]
    return [_text(each) for each in blocks or [m for m in messages if m["role"] == "tool"]]


def _text(message):
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or _text(part) for part in content)


def _verdict(model, case):
    response = str(case["response"]).lower()
    if model == "critic" and "gibberish" in response:
        return "Who can say?"
    passed = model == "lenient" or "wrong" not in response
    if model == "judge":
        passed = "expected" in case and str(case["expected"]).lower() in response
    found = {"explanation": f"It said {case['response']}", "verdict": "pass" if passed else "fail"}
    return f"```json\n{json.dumps(found)}\n```"


def _openai_fault(body):
    open_calls = set()
    for message in _messages(body):
        if message["role"] == "tool" and message.get("tool_call_id") not in open_calls:
            return "A tool message must answer an earlier tool call."
        for call in message.get("tool_calls", ()):
            if not call.get("id") or not isinstance(call["function"]["arguments"], str):
                return "A tool call needs an id, and its arguments as a string."
            open_calls.add(call["id"])
    if "tool_choice" in body and not body.get("tools"):
        return "tool_choice is only allowed with tools."
    return None if _messages(body) else "messages must not be empty."


def _anthropic_fault(body):
    open_calls = set()
    for message in body["messages"]:
        if message["role"] not in ("user", "assistant") or not message["content"]:
            return "messages: each needs content, and the role user or assistant"
        for block in message["content"] if isinstance(message["content"], list) else ():
            if block["type"] == "tool_use" and isinstance(block["input"], dict):
                open_calls.add(block["id"])
            elif block["type"] == "tool_result" and block["tool_use_id"] not in open_calls:
                return "messages: a tool_result must answer an earlier tool_use"
            elif block["type"] == "text" and not block["text"]:
                return "messages: text content blocks must be non-empty"
    return None if body["messages"] and "max_tokens" in body else "messages, max_tokens: required"
