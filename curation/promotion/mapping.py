"""The default mapping: what a span gives as an example's input and output, and as metadata."""

import re
from typing import Any, Literal

import msgspec
from openinference.semconv.trace import DocumentAttributes as Document
from openinference.semconv.trace import EmbeddingAttributes as Embedding
from openinference.semconv.trace import RerankerAttributes as Reranker
from openinference.semconv.trace import SpanAttributes as Key

from collector.model.attribute_tree import read_path
from collector.model.chat.bodies import is_own_data
from collector.model.chat.call import ModelCall
from collector.model.chat.flat import Record, indexed_lists
from collector.model.chat.message import Message
from collector.model.chat.reading import is_message, read_messages
from collector.model.chat.records import as_chat_input, as_chat_output
from collector.model.chat.turn import HIDDEN, TURN_KINDS
from collector.model.json_text import parsed, parsed_object
from collector.model.lenient import as_list, to_json
from collector.model.span import Span

Side = Literal["input", "output"]

# LangChain's serialised objects, and the text that Python gives an object which has no JSON.
_FRAMEWORK_OBJECT = re.compile(r'"lc": ?1\b|"response_metadata"| object at 0x[0-9a-f]+>')
_PAYLOAD_KEYS = {
    "input": (Key.INPUT_VALUE, Key.INPUT_MIME_TYPE),
    "output": (Key.OUTPUT_VALUE, Key.OUTPUT_MIME_TYPE),
}
_DOCUMENT_FIELDS = {
    "id": Document.DOCUMENT_ID,
    "content": Document.DOCUMENT_CONTENT,
    "score": Document.DOCUMENT_SCORE,
    "metadata": Document.DOCUMENT_METADATA,
}
_DOCUMENT_LISTS = {
    "RETRIEVER": Key.RETRIEVAL_DOCUMENTS,
    "RERANKER": Reranker.RERANKER_OUTPUT_DOCUMENTS,
}
_decode_scalar = msgspec.json.Decoder(str | int | float | bool | None).decode


def default_example(span: Span) -> tuple[Record | None, Record, Record]:
    """The input, the output, and what the metadata says about the span.

    The input is None if the span records none. It is `{}` for a call without arguments.
    """
    facts: Record = {"span_kind": span.span_kind, "span_name": span.name}
    if span.model_name:
        facts["model"] = span.model_name
    # The kind can be among the attributes that an SDK drops from a long chat.
    lost_kind = span.span_kind == "UNKNOWN" and span.dropped_attributes
    if span.span_kind == "LLM" or lost_kind:
        given, output, is_known = _model_call(span, facts)
    else:
        given, output = _step_input(span), _step_output(span)
        is_known = not _holds_framework_objects(span, given, output)
    return given, output, facts if is_known else facts | {"unknown_shape": True}


def payload(span: Span, side: Side) -> Any:
    """`input.value` or `output.value`, parsed once if it is JSON."""
    value_key, type_key = _PAYLOAD_KEYS[side]
    value, media_type = span.attributes.get(value_key), span.attributes.get(type_key)
    if not isinstance(value, str):
        return value
    if value == HIDDEN:
        return None
    if media_type is None:
        return parsed(value) if value[:1] == "{" else value
    if media_type != "application/json":
        return value
    if (structure := parsed(value)) is not value:
        return structure
    try:
        return _decode_scalar(value)
    except msgspec.DecodeError:
        return value


def own_metadata(span: Span) -> Record:
    if f"\n{Key.METADATA}." in "\n" + "\n".join(span.attribute_keys):
        value = read_path(span.attributes, (Key.METADATA,))
    else:
        value = parsed(span.attributes.get(Key.METADATA))
    if isinstance(value, dict):
        return value
    return {} if value in (None, "") else {Key.METADATA: value}


def is_truncated(span: Span) -> bool:
    """The SDK dropped attributes past its count limit, or cut JSON short at its length limit."""
    if span.dropped_attributes:
        return True
    for text, side in ((span.input_value, "input"), (span.output_value, "output")):
        unclosed = text and text[0] in "{[" and text[-20:].rstrip()[-1:] not in ("}", "]")
        if unclosed and span.attributes.get(_PAYLOAD_KEYS[side][1]) == "application/json":
            return True
    return False


def has_empty_user_message(given: Record) -> bool:
    """Some instrumentations lose a message's content when it is a list of parts."""
    return any(
        isinstance(message, dict) and message.get("role") == "user" and not message.get("content")
        for message in as_list(given.get("messages"))
    )


def _model_call(span: Span, facts: Record) -> tuple[Record | None, Record, bool]:
    """The input, the output, and whether both are in a known shape. Adds to `facts`."""
    call = ModelCall(span.attributes)
    if call.model:  # A call that failed has only the model that it asked for.
        facts.setdefault("model", call.model)
    if parameters := call.parameters:
        facts["invocation_parameters"] = parameters
    given, output = _messages(call.messages), _messages(call.reply)
    is_known = True
    if given is None:
        given = _wrapped(span, "input")
        is_known = is_own_data(given)
    # The response of a call whose reply is empty holds only ids and token counts.
    if output is None and call.refusal:
        output = _messages([Message("assistant", call.refusal)])
    elif output is None and not (call.reply and isinstance(payload(span, "output"), dict)):
        output = _wrapped(span, "output")
        is_known = is_known and (is_own_data(output) or call.response_format is not None)
    return _with_tools_and_variables(call, given), output or {}, is_known


def _step_input(span: Span) -> Record | None:
    if (given := _wrapped(span, "input")) is not None:
        return as_chat_input(given) if span.span_kind in TURN_KINDS else given
    lists = indexed_lists(span.attributes)
    if query := span.attributes.get(Reranker.RERANKER_QUERY):
        documents = _documents(lists.get(Reranker.RERANKER_INPUT_DOCUMENTS, []))
        return {"input": query, "documents": documents}
    embeddings = lists.get(Key.EMBEDDING_EMBEDDINGS, ())
    if texts := [text for item in embeddings if (text := item.get(Embedding.EMBEDDING_TEXT))]:
        return {"input": texts}
    call = ModelCall(span.attributes)
    return _with_tools_and_variables(call, _messages(call.messages))


def _step_output(span: Span) -> Record:
    key = _DOCUMENT_LISTS.get(span.span_kind)
    if key and (documents := indexed_lists(span.attributes).get(key)):
        return {"documents": _documents(documents)}
    output = _wrapped(span, "output")
    if not output:
        return _messages(ModelCall(span.attributes).reply) or {}
    if span.span_kind in TURN_KINDS:
        return as_chat_output(output)
    # LangChain wraps a tool's result in a message, with an id that differs on every run.
    match read_messages([output], "tool") if is_message(output) else None:
        case [Message(role="tool") as result]:
            return parsed_object(result.text) or {"output": result.text}
    return output


def _holds_framework_objects(span: Span, given: Record | None, output: Record) -> bool:
    """Whether messages or other objects of a framework were left unread."""
    if span.span_kind in TURN_KINDS:
        for listed in ((given or {}).get("messages"), output.get("messages")):
            objects = [item for item in as_list(listed) if isinstance(item, dict)]
            if not all("role" in item for item in objects):
                return True
    is_suspect = _FRAMEWORK_OBJECT.search(span.output_value or "")
    return bool(is_suspect and _FRAMEWORK_OBJECT.search(to_json(output) or ""))


def _wrapped(span: Span, side: Side) -> Record | None:
    value = payload(span, side)
    if isinstance(value, dict):
        return value
    is_missing = value is None or (isinstance(value, str) and not value.strip())
    return None if is_missing else {side: value}


def _messages(messages: list[Message]) -> Record | None:
    if all(message.content in ("", HIDDEN) for message in messages):
        return None
    return {"messages": [message.plain() for message in messages]}


def _with_tools_and_variables(call: ModelCall, given: Record | None) -> Record | None:
    if given and call.tools:
        given["tools"] = call.tools
    if variables := call.variables:
        given = given or {}
        given |= {name: value for name, value in variables.items() if name not in given}
    return given


def _documents(records: list[Record]) -> list[Record]:
    return [
        {
            name: parsed(record[key]) if name == "metadata" else record[key]
            for name, key in _DOCUMENT_FIELDS.items()
            if key in record
        }
        for record in records
    ]
