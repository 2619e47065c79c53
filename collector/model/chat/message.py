"""A chat message, in the shape of OpenAI's Chat Completions API.

These are plain dataclasses, so that ingest builds them cheaply and pydantic can validate them.
"""

from dataclasses import dataclass
from typing import Any

_IGNORE_OTHER_FIELDS = {"extra": "ignore"}

Part = dict[str, Any]
"""A piece of a message's content. Its `type` is `text`, `reasoning`, a kind of media, or other."""

MODALITIES = ("image", "audio", "video", "document")
ROLES = ("system", "developer", "user", "assistant", "tool")
ROLE_NAMES = {role: role for role in ROLES} | {
    "human": "user",
    "humanmessage": "user",
    "ai": "assistant",
    "aimessage": "assistant",
    "aimessagechunk": "assistant",
    "model": "assistant",
    "chatbot": "assistant",
    "systemmessage": "system",
    "function": "tool",
    "toolmessage": "tool",
}
"""OpenAI's role for each name that a provider or framework uses, in lowercase."""


def standard_role(name: str) -> str:
    """OpenAI's name for a role. One that it does not have is kept, in lowercase."""
    return ROLE_NAMES.get(name) or ROLE_NAMES.get(name.lower(), name.lower())


@dataclass(slots=True)
class Function:
    __pydantic_config__ = _IGNORE_OTHER_FIELDS

    name: str
    arguments: str = "{}"
    """JSON text as the model wrote it, which need not be valid."""


@dataclass(slots=True)
class ToolCall:
    __pydantic_config__ = _IGNORE_OTHER_FIELDS

    function: Function
    id: str | None = None

    def plain(self) -> dict[str, Any]:
        function = {"name": self.function.name, "arguments": self.function.arguments}
        fields = {"type": "function", "function": function}
        return {"id": self.id, **fields} if self.id else fields


@dataclass(slots=True)
class Message:
    __pydantic_config__ = _IGNORE_OTHER_FIELDS

    role: str
    content: str | list[Part] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    name: str | None = None
    refusal: str | None = None
    """Set when the provider marked the reply as a refusal. Readers put it in `content` too."""

    @property
    def instructs(self) -> bool:
        return self.role in ("system", "developer")

    @property
    def parts(self) -> list[Part]:
        if isinstance(self.content, str):
            return [text_part(self.content)]
        return self.content or []

    @property
    def texts(self) -> list[str]:
        """What was said, without reasoning and media."""
        if isinstance(self.content, str):
            return [self.content]
        return [part["text"] for part in self.content or () if part["type"] == "text"]

    @property
    def text(self) -> str:
        return "\n\n".join(self.texts)

    def plain(self) -> dict[str, Any]:
        """The message as JSON data. `content` is always there, and other fields when set."""
        fields: dict[str, Any] = {"role": self.role, "content": self.content}
        if self.name:
            fields["name"] = self.name
        if self.tool_calls:
            fields["tool_calls"] = [call.plain() for call in self.tool_calls]
        if self.tool_call_id is not None:
            fields["tool_call_id"] = self.tool_call_id
        return fields


def text_part(text: str) -> Part:
    return {"type": "text", "text": text}


def media_part(modality: str, url: str, filename: str | None = None) -> Part:
    """An image, audio, video or document. Audio and video take the form that vLLM reads."""
    if modality == "document":
        return {"type": "file", "file": {"filename": filename or "document", "file_data": url}}
    return {"type": f"{modality}_url", f"{modality}_url": {"url": url}}


def media_in(part: Part) -> tuple[str, str] | None:
    """The modality and the URL of a part that `media_part` could have made."""
    label = part["type"]
    match label, part.get(label):
        case "file", {"file_data": str(url)}:
            return "document", url
        case "image_url" | "audio_url" | "video_url", {"url": str(url)}:
            return label.removesuffix("_url"), url
    return None
