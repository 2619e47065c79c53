"""What the stand-in model API sends back, in the forms of the three APIs."""

import re

PROMPT_TOKENS, CACHED_TOKENS, WRITTEN_TOKENS, COMPLETION_TOKENS = 30, 10, 4, 7

_DETAILS = {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": WRITTEN_TOKENS}


def _words(text):
    return re.findall(r"\s*\S+|\s+", text)


def chat_completion(model, text):
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {"id": "c1", "object": "chat.completion", "model": model, "choices": [choice]}


def chat_events(body, text, call, end):
    """`end` is None, or how the reply ends early: truncated, filtered, refusing or off-schema."""
    head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
    field = "refusal" if end == "refusing" else "content"
    deltas = [{"role": "assistant"}, *({field: word} for word in _words(text))]
    if call:
        parts = [{"id": "call_1", "type": "function", "function": {"name": call[0]}}]
        parts += [{"function": {"arguments": piece}} for piece in _words(call[1])]
        deltas += [{"tool_calls": [{"index": 0, **part}]} for part in parts]
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    early = {"truncated": "length", "filtered": "content_filter"}.get(end)
    reason = early or ("tool_calls" if call else "stop")
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    if body.get("stream_options", {}).get("include_usage"):
        usage = {
            "prompt_tokens": PROMPT_TOKENS,
            "completion_tokens": COMPLETION_TOKENS,
            "total_tokens": PROMPT_TOKENS + COMPLETION_TOKENS,
            "prompt_tokens_details": _DETAILS,
        }
        yield head | {"choices": [], "usage": usage}
    yield "[DONE]"


def responses_events(body, text, call, end):
    response = {"id": "resp_1", "object": "response", "model": body["model"], "output": []}
    at = {"output_index": 0, "item_id": "item_1"}
    if call:
        item = {"type": "function_call", "call_id": "call_1", "name": call[0], "arguments": ""}
        kind, text = "function_call_arguments", call[1]
    else:
        item = {"type": "message", "role": "assistant", "content": []}
        kind = "refusal" if end == "refusing" else "output_text"
    yield {"type": "response.created", "response": response | {"status": "in_progress"}}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    for word in _words(text):
        yield {"type": f"response.{kind}.delta", "delta": word, **at}
    reason = {"truncated": "max_output_tokens", "filtered": "content_filter"}.get(end)
    response |= {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "usage": {
            "input_tokens": PROMPT_TOKENS,
            "output_tokens": COMPLETION_TOKENS,
            "input_tokens_details": _DETAILS,
        },
    }
    yield {"type": f"response.{response['status']}", "response": response}


def anthropic_message(model, text=None):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [] if text is None else [{"type": "text", "text": text}],
        "stop_reason": None if text is None else "end_turn",
        "usage": {
            "input_tokens": PROMPT_TOKENS - CACHED_TOKENS - WRITTEN_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "cache_creation_input_tokens": WRITTEN_TOKENS,
            "output_tokens": 1,
        },
    }


def anthropic_events(body, text, call, end):
    if call:
        block = {"type": "tool_use", "id": "call_1", "name": call[0], "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _words(call[1])]
    else:
        block = {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": word} for word in _words(text)]
    yield {"type": "message_start", "message": anthropic_message(body["model"])}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    early = {"truncated": "max_tokens", "off-schema": "schema_enforcement_failed"}
    usual = "refusal" if end else "tool_use" if call else "end_turn"
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": early.get(end, usual)},
        "usage": {"output_tokens": COMPLETION_TOKENS},
    }
    yield {"type": "message_stop"}


OVERLOADED = {
    "completions": {"error": {"type": "server_error", "message": "Overloaded"}},
    "responses": {"type": "error", "code": "server_error", "message": "Overloaded"},
    "messages": {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
}
