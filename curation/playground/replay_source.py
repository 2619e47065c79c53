"""The chat that the playground starts from, which is a span's or a prompt's, and edits to it."""

from dataclasses import dataclass

from openinference.semconv.trace import SpanAttributes

from collector.errors import InvalidInputError
from collector.model.chat.call import ModelCall
from collector.model.span import Span
from curation.contract.playground import ChatEdits, SpanChat
from curation.models.chat import Chat, checked_chat
from curation.models.parameters import edited, recorded
from curation.models.providers import Providers
from curation.prompts.templates import variables_turned_off


@dataclass(frozen=True)
class RecordedCall:
    """An LLM span's call, ready to edit and send again."""

    span: Span
    chat: Chat
    details: SpanChat


def apply_edits(base: Chat, edits: ChatEdits) -> Chat:
    start = base if edits.chat is None else checked_chat(edits.chat)
    given = {name: getattr(edits, name) for name in Chat.model_fields}
    given["parameters"] = edited(start.parameters, edits.parameters)
    return checked_chat(dict(start) | {k: v for k, v in given.items() if v is not None})


def recorded_call(span: Span, providers: Providers) -> RecordedCall:
    attributes = span.attributes
    call = ModelCall(attributes)
    if span.span_kind != "LLM" and not call.messages:
        raise InvalidInputError(f"Only an LLM span can be replayed. This one is {span.span_kind}.")
    keys = SpanAttributes.LLM_PROVIDER, SpanAttributes.LLM_SYSTEM
    vendor = next(filter(None, map(attributes.get, keys)), "")
    # An unknown provider keeps its name, so that nothing goes to another unless a person says so.
    name = str(vendor).lower().partition(".")[0]
    known = providers.by_name.get(name)
    settings, messages = dict(call.parameters), [message.plain() for message in call.messages]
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
    chat = checked_chat(fields, "The span's call")
    # Variables that a person types should work, unless the recorded text would be taken for one.
    if not variables_turned_off(chat):
        chat.template_format = "MUSTACHE"
    notes = [f"The span's parameter {name} is left out." for name in left_out]
    if not messages:
        notes.append("The span records no messages. Turn on content capture where it is made.")
    if any(message.text == "__REDACTED__" for message in chat.messages):
        notes.append("The instrumentation hid some of the span's messages.")
    if lost := span.dropped_attributes:
        notes.append(f"The span lost {lost} attributes, so it may lack messages.")
    details = SpanChat(
        project=span.project,
        trace_id=span.trace_id,
        span_id=span.span_id,
        chat=chat.plain(),
        reply=[message.plain() for message in call.reply],
        variables=call.variables,
        notes=notes,
    )
    return RecordedCall(span, chat, details)
