"""The chat that the playground starts from, and a person's edits to it."""

from dataclasses import dataclass
from typing import Any

from openinference.semconv.trace import SpanAttributes
from pydantic import BaseModel

from collector.errors import InvalidInputError
from collector.model.chat.call import ModelCall
from collector.model.span import Span
from curation.playground.parameters import edited, recorded
from curation.playground.providers import Providers
from curation.prompts.chat import Chat, CheckedMessage, TemplateFormat, checked


class Edits(BaseModel, extra="forbid"):
    """Each field that is given replaces that of the prompt or span."""

    chat: Chat | None = None
    """Replaces all of it, as an editor wants."""
    provider: str | None = None
    model: str | None = None
    messages: list[CheckedMessage] | None = None
    tools: list[dict[str, Any]] | None = None
    template_format: TemplateFormat | None = None
    parameters: dict[str, Any] = {}
    """These are merged in. None removes one."""

    def applied_to(self, base: Chat) -> Chat:
        base = self.chat or base
        given = {name: getattr(self, name) for name in Chat.model_fields}
        given["parameters"] = edited(base.parameters, self.parameters)
        return base.model_copy(update={k: v for k, v in given.items() if v is not None})


@dataclass(frozen=True)
class Draft:
    """An LLM span's call, ready to edit and send again."""

    span: Span
    chat: Chat
    reply: list[dict[str, Any]]
    """The messages that the model answered with."""
    variables: dict[str, Any]
    """The values of the application's prompt template, if the span records them."""
    notes: list[str]
    """How sending it again would differ from the original call."""


def draft_from(span: Span, providers: Providers) -> Draft:
    call = ModelCall(span.attributes)
    if span.span_kind != "LLM" and not call.messages:
        raise InvalidInputError(f"Only an LLM span can be replayed. This one is {span.span_kind}.")
    attributes = span.attributes
    vendor = attributes.get(SpanAttributes.LLM_PROVIDER) or attributes.get(
        SpanAttributes.LLM_SYSTEM
    )
    # An unknown provider keeps its name, so that nothing goes to another unless a person says so.
    name = str(vendor or "").lower().partition(".")[0]
    known = providers.by_name.get(name)
    settings, messages = call.parameters, [message.plain() for message in call.messages]
    system = settings.pop("system", None)
    if system and not any(message["role"] == "system" for message in messages):
        messages = [{"role": "system", "content": system}, *messages]
    parameters, left_out = recorded(settings, known.settings.extra_parameters if known else ())
    fields = {
        "provider": name,
        "model": call.model or "",
        "messages": messages,
        "tools": call.tools,
        "parameters": parameters,
        "template_format": "NONE",
    }
    chat = checked(Chat, fields, "The span's call")
    notes = [f"The span's parameter {name} is left out." for name in left_out]
    if not messages:
        notes.append("The span records no messages. Turn on content capture where it is made.")
    if any(message.text == "__REDACTED__" for message in chat.messages):
        notes.append("The instrumentation hid some of the span's messages.")
    if span.dropped_attributes:
        notes.append(
            f"The span lost {span.dropped_attributes} attributes, so it may lack messages."
        )
    return Draft(span, chat, [message.plain() for message in call.reply], call.variables, notes)
