"""OpenAI's Chat Completions API, which local and hosted compatible servers offer too."""

from typing import Any

from curation.playground.call import Call, Tokens
from curation.prompts.chat import Chat

# The SDK sends these to any address when their environment variables are set.
AMBIENT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")


def connect(sdk: Any, **options: Any) -> Any:
    return sdk.AsyncOpenAI(**options)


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


def read(chunk: Any, call: Call) -> None:
    call.model = chunk.model or call.model
    if usage := chunk.usage:
        cached = getattr(usage.prompt_tokens_details, "cached_tokens", None)
        call.tokens = Tokens(usage.prompt_tokens, usage.completion_tokens, cached)
    for choice in (chunk.choices or ())[:1]:
        call.finish_reason = choice.finish_reason or call.finish_reason
        if delta := choice.delta:
            call.add_thinking(
                getattr(delta, "reasoning_content", getattr(delta, "reasoning", None))
            )
            call.add_text(delta.content or delta.refusal)
            for place, part in enumerate(delta.tool_calls or ()):
                name, arguments = (
                    getattr(part.function, key, None) for key in ("name", "arguments")
                )
                call.add_tool_call(
                    place if part.index is None else part.index, part.id, name, arguments
                )
