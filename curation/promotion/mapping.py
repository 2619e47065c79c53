"""The default mapping: what a span gives as an example's input and output, and as metadata."""

from typing import Any, Literal

import msgspec
from openinference.semconv.trace import DocumentAttributes as Document
from openinference.semconv.trace import EmbeddingAttributes as Embedding
from openinference.semconv.trace import RerankerAttributes as Reranker
from openinference.semconv.trace import SpanAttributes as Key

from collector.model.attribute_tree import read_path
from collector.model.chat.call import ModelCall
from collector.model.chat.flat import indexed_lists
from collector.model.chat.message import Message
from collector.model.json_text import parsed
from collector.model.span import Span
from curation.promotion.payloads import Record

Side = Literal["input", "output"]

_HIDDEN = "__REDACTED__"
"""What OpenInference's instrumentations send in place of content that they are told to hide."""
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


def default_example(span: Span) -> tuple[Record, Record, Record]:
    """The input, the output, and what the metadata says about the span."""
    facts: Record = {"span_kind": span.span_kind, "span_name": span.name}
    if span.model_name:
        facts["model"] = span.model_name
    # The kind can be among the attributes that an SDK drops from a long chat.
    lost_kind = span.span_kind == "UNKNOWN" and span.dropped_attributes
    if span.span_kind != "LLM" and not lost_kind:
        return _other_input(span), _other_output(span), facts
    call = ModelCall(span.attributes)
    if call.model:  # A call that failed has only the model that it asked for.
        facts.setdefault("model", call.model)
    if call.parameters:
        facts["invocation_parameters"] = call.parameters
    output = _messages(call.reply) or _wrapped(span, "output")
    return _chat_input(call, _messages(call.messages) or _wrapped(span, "input")), output, facts


def payload(span: Span, side: Side) -> Any:
    """`input.value` or `output.value`, parsed once if it is JSON."""
    value_key, type_key = _PAYLOAD_KEYS[side]
    value, media_type = span.attributes.get(value_key), span.attributes.get(type_key)
    if not isinstance(value, str):
        return value
    if value == _HIDDEN:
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


def _wrapped(span: Span, side: Side) -> Record:
    value = payload(span, side)
    if isinstance(value, dict):
        return value
    return {} if value is None else {side: value}


def _messages(messages: list[Message]) -> Record:
    if all(message.content in ("", _HIDDEN) for message in messages):
        return {}
    return {"messages": [message.plain() for message in messages]}


def _chat_input(call: ModelCall, conversation: Record) -> Record:
    if conversation and call.tools:
        conversation["tools"] = call.tools
    if call.variables:
        conversation |= {k: v for k, v in call.variables.items() if k not in conversation}
    return conversation


def _other_input(span: Span) -> Record:
    if found := _wrapped(span, "input"):
        return found
    lists = indexed_lists(span.attributes)
    if query := span.attributes.get(Reranker.RERANKER_QUERY):
        documents = _documents(lists.get(Reranker.RERANKER_INPUT_DOCUMENTS, []))
        return {"input": query, "documents": documents}
    embeddings = lists.get(Key.EMBEDDING_EMBEDDINGS, ())
    if texts := [text for item in embeddings if (text := item.get(Embedding.EMBEDDING_TEXT))]:
        return {"input": texts}
    call = ModelCall(span.attributes)
    return _chat_input(call, _messages(call.messages))


def _other_output(span: Span) -> Record:
    key = _DOCUMENT_LISTS.get(span.span_kind)
    if key and (documents := indexed_lists(span.attributes).get(key)):
        return {"documents": _documents(documents)}
    return _wrapped(span, "output") or _messages(ModelCall(span.attributes).reply)


def _documents(records: list[Record]) -> list[Record]:
    return [
        {
            name: parsed(record[key]) if name == "metadata" else record[key]
            for name, key in _DOCUMENT_FIELDS.items()
            if key in record
        }
        for record in records
    ]
