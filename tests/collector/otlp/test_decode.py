"""Decoding, checked against the values that went in."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.errors import InvalidInputError
from collector.model.schema import TEXT_COLUMNS, TOKEN_COLUMNS
from collector.model.span import spans_from
from collector.otlp.decode import decode
from collector.otlp.envelope import parse_envelope
from collector.otlp.json_request import json_to_protobuf
from collector.otlp.nested import MAX_DEPTH
from tests.support.otlp import key_values, request, span
from tests.support.transports import as_otlp_json

keys = st.text(max_size=3) | st.sampled_from([*TEXT_COLUMNS, *TOKEN_COLUMNS, "$bytes", "$object"])
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats()
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=5,
)


def decoded(*bodies):
    spans = decode([parse_envelope(body, None) for body in bodies]).spans
    spans.validate(full=True)
    for name in ("arrival", "updated_at"):
        spans = spans.append_column(name, pa.array(range(len(spans)), pa.int64()))
    return spans_from(spans)


def one(sent):
    [stored] = decoded(request(None, sent).SerializeToString())
    return stored


@settings(max_examples=150)
@given(st.lists(st.dictionaries(keys, values, max_size=5), min_size=1, max_size=4))
def test_attributes_come_back_with_their_types(all_attributes):
    sent = request("p", *(span(attributes=attributes) for attributes in all_attributes))
    for body in (sent.SerializeToString(), json_to_protobuf(as_otlp_json(sent))):
        assert repr([stored.attributes for stored in decoded(body)]) == repr(all_attributes)


@settings(max_examples=300)
@given(st.data())
def test_a_damaged_request_is_decoded_or_refused(data):
    attributes = {"a": [1, {"b": 2.5}], "gen_ai.prompt.0.content": "hi"}
    sent = span(
        "name", "LLM", attributes, error=KeyError("k"), trace_id=b"t" * 16, span_id=b"s" * 8
    )
    sent.links.add(trace_id=b"l" * 16, attributes=key_values(attributes))
    body = bytearray(request("p", sent).SerializeToString())
    body[data.draw(st.integers(0, len(body) - 1))] = data.draw(st.integers(0, 255))
    try:
        spans = decoded(bytes(body))
    except InvalidInputError as error:
        assert "not an OTLP" in str(error)
    else:
        assert all(len(each.attributes) == len(each.attribute_types) for each in spans)


def test_invalid_utf8_is_repaired_wherever_it_is():
    odd = {"k~": "v~", "list": ["i~"]}
    sent = span("n~", attributes=odd, error=ValueError("m~"), trace_id=b"t" * 16, span_id=b"s" * 8)
    sent.start_time_unix_nano = sent.end_time_unix_nano = sent.events[0].time_unix_nano = 1
    body = request("p~", sent, resource=odd).SerializeToString()
    for letter in b"kvinmp":
        body = body.replace(bytes([letter]) + b"~", bytes([letter]) + b"\xff")
    [stored] = decoded(body)
    assert stored.attributes == {"k\ufffd": "v\ufffd", "list": ["i\ufffd"]}
    assert stored.attributes.items() <= stored.resource.items()
    assert (stored.project, stored.name) == ("p\ufffd", "n\ufffd")
    assert stored.status_message == stored.exception_message == "m\ufffd"


def test_the_last_of_a_repeated_key_wins():
    sent = span(attributes={"input.value": "first", "a": 1})
    sent.attributes.extend(key_values({"input.value": "last"}))
    assert one(sent).attributes == {"a": 1, "input.value": "last"}


def test_nesting_past_the_limit_is_kept_as_bytes():
    sent = span(attributes={"a": None})
    level = sent.attributes[0].value
    for _ in range(MAX_DEPTH + 1):
        level = level.array_value.values.add()
    level.string_value = "core"
    holder = type(request(None))()
    holder.resource_spans.add().scope_spans.add().spans.add().CopyFrom(sent)
    value = decoded(holder.SerializeToString())[0].attributes["a"]
    for _ in range(MAX_DEPTH):
        [value] = value
    assert value.endswith(b"core")


@pytest.mark.parametrize(
    ("sent", "count"), [(25, 25), ("25", 25), (25.0, 25), (2.5, None), (-1, None), (2**62, None)]
)
def test_token_counts_are_whole_numbers_or_unknown(sent, count):
    stored = one(span(attributes={"llm.token_count.prompt": sent}))
    assert (stored.prompt_tokens, stored.attributes["llm.token_count.prompt"]) == (count, sent)


@pytest.mark.parametrize(("sent", "kind"), [("llm", "LLM"), ("odd", "UNKNOWN"), (None, "UNKNOWN")])
def test_span_kind(sent, kind):
    assert one(span(kind=sent)).span_kind == kind


def test_the_last_exception_event_describes_a_failure():
    retried, plain, fine = span(error=KeyError("first")), span(error="gave up"), span()
    last = {"exception.type": "TimeoutError", "exception.message": "slow"}
    retried.events.add(name="exception", attributes=key_values(last))
    retried.events.add(name="cleanup", attributes=key_values({"exception.type": "Other"}))
    stored = decoded(request(None, fine, retried, plain).SerializeToString())
    assert [(s.exception_type, s.exception_message, s.error_pattern) for s in stored] == [
        (None, None, None),
        ("TimeoutError", "slow", "slow"),
        (None, None, "gave up"),
    ]


def test_requests_decoded_together_keep_their_own_projects():
    bodies = [request(name, span(), span()).SerializeToString() for name in ("a", None, "b")]
    assert [s.project for s in decoded(*bodies)] == ["a", "a", "default", "default", "b", "b"]
