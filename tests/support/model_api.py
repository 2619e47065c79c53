"""A stand-in for OpenAI's and Anthropic's APIs on loopback. It streams, calls tools and fails.

The model's name picks the behaviour:

    echo           answers with the last user message (as does any name not listed here)
    shout          the same in capitals
    tool           calls the first tool with {"text": the last user message}
    judge          a verdict: pass if the response holds the expected one, ignoring case
    held           sends one word, then waits until `release` is set
    rate-limited   429 the first two times for each conversation, then as echo
    over-quota     always 429
    broken         500, with the key and the address in the message
    missing        404
    cut            drops the connection in mid-answer
    overloaded     sends an error event in mid-answer

A last user message that starts with `!name ` behaves as that model does. `answers` maps a last
user message to a set reply.
"""

import json
import re
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-mock-7f3a9c1e5b"
PROMPT_TOKENS, CACHED_TOKENS, COMPLETION_TOKENS = 30, 10, 7

_ANTHROPIC_FIELDS = {
    *("model", "messages", "system", "max_tokens", "stream", "temperature", "top_p", "top_k"),
    *("stop_sequences", "tools", "tool_choice", "thinking", "output_config", "service_tier"),
}


@dataclass
class Received:
    path: str
    headers: dict
    body: dict


class ModelApi:
    def __init__(self):
        self.requests = []
        self.answers = {}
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
        anthropic = self.path.endswith("/messages")
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if key != KEY and not self.path.startswith("/keyless/"):
            return self._refuse(401, f"Incorrect API key provided: {key[:8]}***{key[-4:]}")
        if fault := (_anthropic_fault if anthropic else _openai_fault)(body):
            return self._refuse(400, fault)

        users = [_text(message) for message in body["messages"] if message["role"] == "user"]
        asked = users[-1] if users else ""
        model = asked[1:].split()[0] if asked.startswith("!") else body["model"]
        api.attempts[conversation := json.dumps(body["messages"])] += 1
        if model == "over-quota" or (model == "rate-limited" and api.attempts[conversation] <= 2):
            return self._refuse(429, "Rate limit reached.")
        if model == "broken":
            return self._refuse(500, f"Upstream {api.url}{self.path} failed for key {key}.")
        if model == "missing":
            return self._refuse(404, "The model `missing` does not exist.")

        text, call = api.answers.get(asked, asked.upper() if model == "shout" else asked), None
        if model == "tool":
            tool = body["tools"][0]
            text, call = "", (tool.get("function", tool)["name"], json.dumps({"text": asked}))
        elif model == "judge":
            text = _verdict(json.loads(asked))
        if not body.get("stream"):
            whole = _anthropic_message if anthropic else _openai_completion
            return self._send(200, whole(body, text))
        events = (_anthropic_events if anthropic else _openai_events)(body, text, call)
        try:
            self._stream(list(events), model, anthropic)
        except OSError:
            api.abandoned.set()
        return None

    def _stream(self, events, model, anthropic):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        first_word = 2 if anthropic else 1
        if model in ("cut", "overloaded"):
            error = {
                "type": "error",
                "error": {"type": "overloaded_error", "message": "Overloaded"},
            }
            events = events[: first_word + 1] + ([error] if model == "overloaded" else [])
        for place, event in enumerate(events):
            name = f"event: {event['type']}\n" if anthropic else ""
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


def _text(message):
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or _text(part) for part in content)


def _verdict(case):
    passed = "expected" in case and str(case["expected"]).lower() in str(case["response"]).lower()
    found = {"explanation": f"It said {case['response']}", "verdict": "pass" if passed else "fail"}
    return f"```json\n{json.dumps(found)}\n```"


def _openai_fault(body):
    open_calls = set()
    for message in body["messages"]:
        if message["role"] == "tool" and message.get("tool_call_id") not in open_calls:
            return "A tool message must answer an earlier tool call."
        for call in message.get("tool_calls", ()):
            if not call.get("id") or not isinstance(call["function"]["arguments"], str):
                return "A tool call needs an id, and its arguments as a string."
            open_calls.add(call["id"])
    if "tool_choice" in body and not body.get("tools"):
        return "tool_choice is only allowed with tools."
    return None if body["messages"] else "messages must not be empty."


def _anthropic_fault(body):
    if unknown := set(body) - _ANTHROPIC_FIELDS:
        return f"{min(unknown)}: Extra inputs are not permitted"
    if any("input_schema" not in tool for tool in body.get("tools", ())):
        return "tools: input_schema is required"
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


def _words(text):
    return re.findall(r"\s*\S+|\s+", text)


def _openai_completion(body, text):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
    }
    return {"id": "c1", "object": "chat.completion", "model": body["model"], "choices": [choice]}


def _openai_events(body, text, call):
    head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
    deltas = [{"role": "assistant"}, *({"content": word} for word in _words(text))]
    if call:
        parts = [{"id": "call_1", "type": "function", "function": {"name": call[0]}}]
        parts += [{"function": {"arguments": piece}} for piece in _words(call[1])]
        deltas += [{"tool_calls": [{"index": 0, **part}]} for part in parts]
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    reason = "tool_calls" if call else "stop"
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    if body.get("stream_options", {}).get("include_usage"):
        usage = {
            "prompt_tokens": PROMPT_TOKENS,
            "completion_tokens": COMPLETION_TOKENS,
            "total_tokens": PROMPT_TOKENS + COMPLETION_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        }
        yield head | {"choices": [], "usage": usage}
    yield "[DONE]"


def _anthropic_message(body, text=None):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [] if text is None else [{"type": "text", "text": text}],
        "stop_reason": None if text is None else "end_turn",
        "usage": {
            "input_tokens": PROMPT_TOKENS - CACHED_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "output_tokens": 1,
        },
    }


def _anthropic_events(body, text, call):
    if call:
        block = {"type": "tool_use", "id": "call_1", "name": call[0], "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _words(call[1])]
    else:
        block = {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": word} for word in _words(text)]
    yield {"type": "message_start", "message": _anthropic_message(body)}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if call else "end_turn"},
        "usage": {"output_tokens": COMPLETION_TOKENS},
    }
    yield {"type": "message_stop"}
