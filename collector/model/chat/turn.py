"""Reads a turn from a span of any framework: what the user asked, and what was answered."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from openinference.semconv.trace import SpanAttributes as Key

from collector.model.chat.bodies import (
    CONVERSATION_FIELDS,
    REPLY_FIELDS,
    completion_text,
    listed_messages,
)
from collector.model.chat.flat import indexed_lists, read_message
from collector.model.chat.message import Message
from collector.model.chat.reading import read_messages
from collector.model.lenient import decoded, optional_text, to_json

TURN_KINDS = ("LLM", "AGENT", "CHAIN", "UNKNOWN")
"""The kinds of span that can hold a turn. A tool's input, for one, is not the user's."""
HIDDEN = "__REDACTED__"
"""What OpenInference's instrumentations send in place of content that they are told to hide."""

# The names that applications usually give the two, best first, in lowercase without separators.
QUESTION_FIELDS = (
    *("question", "userquestion", "usermessage", "userinput", "userquery", "userprompt", "query"),
    *("querystr", "usermsg", "newmessage", "message", "input", "inputs", "prompt", "task", "text"),
    *("content", "request", "q", "kwargs", "args"),
)
ANSWER_FIELDS = (
    *("answer", "finalanswer", "finaloutput", "finalresponse", "reply", "response", "output"),
    *("outputtext", "outputs", "result", "generation", "completion", "message", "text", "content"),
    "raw",
)
_SEPARATORS = re.compile("[ _-]")
_BOOKKEEPING = re.compile(r"(^|_)(id|status|error|type)$|Id$|^__")
_MAX_NESTING = 3


class QuestionAndAnswer(NamedTuple):
    question: str | None
    answer: str | None


def read_turn(attributes: Mapping[str, Any], is_model_call: bool) -> QuestionAndAnswer:
    """The turn that the span itself records. Either part is None if the span has no text for it.

    A model call's messages are in flat attributes, or else in the request and the response. Other
    spans are read the other way round, since a framework's state says more than its flat messages.
    """
    lists = indexed_lists(attributes)
    asked = (read_message(item, "user") for item in lists.get(Key.LLM_INPUT_MESSAGES, [])[::-1])
    replies = [read_message(item, "assistant") for item in lists.get(Key.LLM_OUTPUT_MESSAGES, ())]
    flat = QuestionAndAnswer(
        _last_question(asked), _first_text(replies if is_model_call else replies[-1:])
    )
    if is_model_call and flat.question and flat.answer:
        return QuestionAndAnswer(*map(_shown, flat))
    given = _payload(attributes, Key.INPUT_VALUE, Key.INPUT_MIME_TYPE)
    returned = _payload(attributes, Key.OUTPUT_VALUE, Key.OUTPUT_MIME_TYPE)
    if not is_model_call:
        question = question_in(given) or _last_question(_latest_first(returned)) or flat.question
        return QuestionAndAnswer(
            _shown(question), _shown(_steps_answer(given, returned) or flat.answer)
        )
    has_messages = Key.LLM_INPUT_MESSAGES in lists
    question = flat.question if has_messages else question_in(given)
    if listed := listed_messages(returned, REPLY_FIELDS):
        answer = flat.answer or _first_text(read_messages(listed, "assistant") or [])
    elif replies:
        answer = flat.answer
    else:
        answer = _completion(returned, attributes)
    return QuestionAndAnswer(_shown(question), _shown(answer))


def question_in(value: Any, nesting: int = 0) -> str | None:
    """What the user asks, in decoded JSON: a conversation, a framework's state, or arguments."""
    if type(value) is str:
        return value
    if listed := listed_messages(value, (*CONVERSATION_FIELDS, "args")):
        asked = _last_question(_latest_first(listed))
        # A chain may be given the new question beside the history.
        if asked and _ends_with(listed) != "assistant":
            return asked
        return _named_question(value, nesting) or asked
    return _named_question(value, nesting)


def answer_in(value: Any, nesting: int = 0) -> str | None:
    """What the user is told, in decoded JSON. A turn that ends in a tool's result has no answer."""
    if type(value) is str:
        return value
    if listed := listed_messages(value, REPLY_FIELDS):
        is_choice = type(value) is dict and "messages" not in value and "output" not in value
        last = next(_latest_first(listed[:1] if is_choice else listed), None)
        if last and last.role == "assistant" and last.text:
            return last.text
        if type(value) is not dict or "messages" not in value:
            return None
        value = {name: item for name, item in value.items() if name != "messages"}
        return _first_found(answer_in, _named(value, ANSWER_FIELDS), nesting)
    return _first_found(answer_in, _named(value, ANSWER_FIELDS) or _only(value), nesting)


def _steps_answer(given: Any, returned: Any) -> str | None:
    if type(returned) is not dict or len(returned) < 2 or "messages" in returned:
        return answer_in(returned)
    if listed_messages(returned, REPLY_FIELDS) or _named(returned, ANSWER_FIELDS):
        return answer_in(returned)
    # A state repeats the input, and gains the answer. Anything else is structured output.
    known = given if type(given) is dict else {}
    new = {name: item for name, item in returned.items() if item not in (given, known.get(name))}
    is_state = any(item and name not in new for name, item in returned.items())
    return answer_in(new) if is_state else to_json(returned)


def _named_question(value: Any, nesting: int) -> str | None:
    return _first_found(question_in, _named(value, QUESTION_FIELDS) or _only(value), nesting)


def _named(value: Any, names: tuple[str, ...]) -> list[Any]:
    if type(value) is not dict:
        return []
    fields = {_SEPARATORS.sub("", name).lower(): item for name, item in value.items()}
    return [fields[name] for name in names if fields.get(name)]


def _only(value: Any) -> list[Any]:
    """The one member of an object or a list, or the one that is a sentence. Ids do not count."""
    if type(value) is not dict:
        return value if type(value) is list and len(value) == 1 else []
    members = [item for name, item in value.items() if not _BOOKKEEPING.search(name)]
    if len(value) > 1:
        members = [item for item in members if type(item) is str and " " in item]
    return members if len(members) == 1 else []


def _first_found(
    read: Callable[[Any, int], str | None], values: list[Any], nesting: int
) -> str | None:
    found = (read(value, nesting + 1) for value in values if nesting < _MAX_NESTING)
    return next(filter(None, found), None)


def _payload(attributes: Mapping[str, Any], key: str, type_key: str) -> Any:
    """Text or decoded JSON. None for JSON that was cut short."""
    sent, media_type = attributes.get(key), attributes.get(type_key)
    if type(sent) is not str or media_type == "text/plain":
        return sent
    if media_type != "application/json" and not sent.lstrip().startswith(("{", "[")):
        return sent
    value = decoded(sent)
    is_cut = value is sent and media_type and sent.lstrip().startswith(("{", "["))
    return None if is_cut else value


def _completion(returned: Any, attributes: Mapping[str, Any]) -> str | None:
    """Text, or structured output that the model wrote."""
    if (text := completion_text(returned)) is not None:
        return text
    is_empty = returned is None or (type(returned) is dict and "choices" in returned)
    return None if is_empty else optional_text(attributes[Key.OUTPUT_VALUE])


def _latest_first(value: Any) -> Iterator[Message]:
    """The messages of a list or a state, decoded one at a time so that the history need not be."""
    listed = value if type(value) is list else listed_messages(value, ("messages",))
    for item in reversed(listed or []):
        yield from reversed(read_messages([item], "assistant") or ())


def _ends_with(listed: list[Any]) -> str | None:
    return next((message.role for message in _latest_first(listed)), None)


def _last_question(latest_first: Iterator[Message]) -> str | None:
    return next((message.text for message in latest_first if message.role == "user"), None)


def _first_text(messages: list[Message]) -> str | None:
    return next((text for message in messages if (text := message.text)), None)


def _shown(text: str | None) -> str | None:
    return text if text and text != HIDDEN else None
