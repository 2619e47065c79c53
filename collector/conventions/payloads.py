"""What `input.value` and `output.value` hold.

Both must be searchable for any text that the span carried, so non-ASCII text is never left as
escapes. A lone text stays plain text, and a conversation is JSON.
"""

from typing import Any

from collector.conventions.facts import Facts
from collector.model.chat.message import Message, Part, media_in
from collector.model.lenient import decoded, to_json

Payload = tuple[str | None, str | None]
"""A text and its media type."""

_TEXT, _JSON = "text/plain", "application/json"


def input_value(facts: Facts, kind: str | None) -> Payload:
    messages = facts.input_messages
    if not messages:
        return _payload(facts.input)
    if kind != "LLM":
        asked = [message for message in messages if message.role != "system"]
        if len(asked) == 1 and (text := plain_text(asked[0])):
            return text, _TEXT
    return _conversation(messages)


def output_value(facts: Facts, kind: str | None) -> Payload:
    messages = facts.output_messages
    if not messages:
        return _payload(facts.output)
    if kind == "AGENT":
        # Its answer, without the steps that led there.
        answers = [message.texts for message in messages if message.role == "assistant"]
        if answers and any(answers[-1]):
            return "\n".join(answers[-1]), _TEXT
    if len(messages) == 1 and (text := plain_text(messages[0])):
        return text, _TEXT
    return _conversation(messages)


def plain_text(message: Message) -> str | None:
    """The text of a message that holds nothing else, reasoning aside."""
    if type(message.content) is str:
        return None if message.tool_calls else message.content
    has_media = not all("text" in part for part in message.parts)
    return None if message.tool_calls or has_media else "\n".join(message.texts)


def _conversation(messages: list[Message]) -> Payload:
    plain = [message.plain() for message in messages]
    for fields in plain:
        if type(fields["content"]) is list:
            fields["content"] = list(map(_without_inline_media, fields["content"]))
    text = to_json({"messages": plain})
    return text, text and _JSON


def _without_inline_media(part: Part) -> Part:
    """Base64 would be stored once more, and would match searches for short words by chance."""
    media = media_in(part)
    return {"type": media[0]} if media and media[1].startswith("data:") else part


def _payload(sent: Any) -> Payload:
    """A value as text with its media type. Quoted text is unquoted, and escapes are undone."""
    if sent is None:
        return None, None
    value = decoded(sent)
    if type(value) is str:
        return value, _TEXT
    text = sent if type(sent) is str and "\\u" not in sent else to_json(value)
    return text, text and _JSON
