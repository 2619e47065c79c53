"""OpenAI's Chat Completions API, which local and hosted compatible servers offer."""

from typing import Any

from collector.model.chat.bodies import standard_finish_reason
from curation.contract.playground import CallTokens
from curation.models.chat import Chat
from curation.models.completion import Completion


def request_body(chat: Chat) -> dict[str, Any]:
    messages = [message.plain() for message in chat.messages]
    tools = {"tools": chat.tools} if chat.tools else {}
    return {**chat.parameters, **tools, "model": chat.model, "messages": messages}


async def open_stream(client: Any, body: dict[str, Any]) -> Any:
    # As `extra_body` a field can only become JSON, and never an option of the SDK.
    return await client.chat.completions.create(
        model=body["model"],
        messages=[],
        stream=True,
        stream_options={"include_usage": True},
        extra_body=body,
    )


def token_counts(prompt: int | None, completion: int | None, details: Any) -> CallTokens:
    return CallTokens(
        prompt=prompt,
        completion=completion,
        cache_read=getattr(details, "cached_tokens", None),
        cache_write=getattr(details, "cache_write_tokens", None),
    )


def read(chunk: Any, call: Completion) -> None:
    call.model = chunk.model or call.model
    if usage := chunk.usage:
        details = usage.prompt_tokens_details
        call.tokens = token_counts(usage.prompt_tokens, usage.completion_tokens, details)
    for choice in (chunk.choices or ())[:1]:
        if choice.finish_reason:
            call.finish_reason = standard_finish_reason(choice.finish_reason)
        if delta := choice.delta:
            call.add_thinking(
                getattr(delta, "reasoning_content", getattr(delta, "reasoning", None))
            )
            call.add_text(delta.content)
            call.add_refusal(delta.refusal)
            for place, part in enumerate(delta.tool_calls or ()):
                name, arguments = (
                    getattr(part.function, key, None) for key in ("name", "arguments")
                )
                call.add_tool_call(
                    place if part.index is None else part.index, part.id, name, arguments
                )
