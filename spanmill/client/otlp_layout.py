"""Finds where the resources, scopes and spans of an OTLP file lie, without decoding them.

So a file of any size can be cut into requests, and the server alone judges the values. A streaming
parser such as ijson would not do: it gives no offsets, and refuses the NaN and broken UTF-8 that
the server accepts.
"""

import mmap
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

Data = mmap.mmap | bytes


class MalformedError(Exception):
    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


@dataclass(slots=True)
class Part:
    """A resource's spans, a scope's spans, or one span."""

    start: int
    end: int
    spans: int = 1
    children: list["Part"] = field(default_factory=list)
    with_only: Callable[[list[bytes]], bytes] = b"".join
    """This part, holding the given children in place of its own."""


# Protobuf: the numbers of the fields resource_spans, scope_spans and spans.
_PROTOBUF_LEVELS = (1, 2, 2)
_VARINT, _LENGTH_DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}


def protobuf_resources(data: Data) -> Iterator[Part]:
    """One request or several in a row, bare or each after its length as the Collector writes."""
    if data[0] == _PROTOBUF_LEVELS[0] << 3 | _LENGTH_DELIMITED:
        yield from _protobuf_parts(data, 0, len(data), 0, [])
        return
    end = 0
    while end < len(data):
        start = end + 4
        end = start + int.from_bytes(data[end:start])
        if end > len(data):
            raise MalformedError("it is neither OTLP protobuf nor JSON in UTF-8", start - 4)
        yield from _protobuf_parts(data, start, end, 0, [])


def _protobuf_parts(
    data: Data, position: int, limit: int, level: int, others: list[slice]
) -> Iterator[Part]:
    """The message's parts. Its other fields are noted in `others`."""
    while position < limit:
        start = position
        tag, body = _read_varint(data, start)
        if tag & 7 in (_VARINT, _LENGTH_DELIMITED):
            size, body = _read_varint(data, body)
            position = body + (size if tag & 7 else 0)
        else:
            position = body + _FIXED_SIZES.get(tag & 7, limit)
        if position > limit:
            raise MalformedError("the protobuf is cut short or damaged", start)
        if tag != _PROTOBUF_LEVELS[level] << 3 | _LENGTH_DELIMITED:
            others.append(slice(start, position))
        elif level == len(_PROTOBUF_LEVELS) - 1:
            yield Part(start, position)
        else:
            kept: list[slice] = []
            children = list(_protobuf_parts(data, body, position, level + 1, kept))
            spans = sum(child.spans for child in children)
            yield Part(start, position, spans, children, partial(_message, data, tag, kept))


def _read_varint(data: Data, start: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    raise MalformedError("the protobuf is cut short or damaged", start)


def _message(data: Data, tag: int, kept: list[slice], children: list[bytes]) -> bytes:
    body = b"".join([*(data[other] for other in kept), *children])
    head, size = bytearray([tag]), len(body)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + body


_NEXT_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\\n]++|\\.)*+")*+[\[\]{}]')
_BLANK = re.compile(rb"(?:\s|\xef\xbb\xbf)*+")
_JSON_LEVELS = [
    re.compile(rb'"(?:%b)"\s*:\s*\Z' % names)
    for names in (
        b"resourceSpans|resource_spans|batches",  # The last of each is Grafana Tempo's.
        b"scopeSpans|scope_spans|instrumentationLibrarySpans",
        b"spans",
    )
]
_DATA_LIST = re.compile(rb'"data"\s*:\s*\Z')
# An array, a wrapper, a request, then a list and an object for each level.
_OUTLINE_DEPTH = 3 + 2 * len(_JSON_LEVELS)


@dataclass(slots=True)
class _Brackets:
    start: int
    end: int = 0
    inside: list["_Brackets"] = field(default_factory=list)


def json_requests(data: Data) -> Iterator[list[Part]]:
    """The resources of each document: one, one a line, or those of an array."""
    for request in _documents(data, _OUTLINE_DEPTH):
        # Jaeger's and Tempo's APIs put the request under one more key.
        found = (_json_part(data, item, 0).children for item in [request, *request.inside])
        yield next(filter(None, found), [])


def json_records(data: Data) -> Iterator[tuple[int, int]]:
    """The start and end of each document or, if it has a `data` list, of each item in that."""
    for document in _documents(data, 4):
        lists = (b.inside for b in document.inside if _follows(_DATA_LIST, data, document, b))
        yield from ((record.start, record.end) for record in next(lists, [document]))


def _documents(data: Data, max_depth: int) -> Iterator[_Brackets]:
    position = 0
    while (position := _BLANK.match(data, position).end()) < len(data):  # type: ignore[union-attr]
        outermost = _outline(data, position, max_depth)
        yield from outermost.inside if data[position] == ord("[") else [outermost]
        position = outermost.end


def _follows(key: re.Pattern[bytes], data: Data, owner: _Brackets, member: _Brackets) -> bool:
    is_list = data[member.start] == ord("[")
    return is_list and bool(key.search(data, max(owner.start, member.start - 200), member.start))


def _outline(data: Data, start: int, max_depth: int) -> _Brackets:
    if data[start] not in b"[{":
        raise MalformedError("a JSON object or array was expected", start)
    opened, depth, position = [_Brackets(start)], 1, start + 1
    while match := _NEXT_BRACKET.match(data, position):
        position = match.end()
        if data[position - 1] in b"[{":
            depth += 1
            if depth <= max_depth:
                opened.append(_Brackets(position - 1))
                opened[-2].inside.append(opened[-1])
            continue
        if depth <= max_depth:
            closed = opened.pop()
            closed.end = position
            if not opened:
                return closed
        depth -= 1
    raise MalformedError("the JSON that starts here is cut short or damaged", start)


def _json_part(data: Data, item: _Brackets, level: int) -> Part:
    if level == len(_JSON_LEVELS):
        return Part(item.start, item.end)
    for array in item.inside:
        if _follows(_JSON_LEVELS[level], data, item, array):
            children = [_json_part(data, child, level + 1) for child in array.inside]
            spans = sum(child.spans for child in children)
            return Part(item.start, item.end, spans, children, partial(_object, data, item, array))
    return Part(item.start, item.end, spans=0)


def _object(data: Data, item: _Brackets, array: _Brackets, children: list[bytes]) -> bytes:
    return data[item.start : array.start + 1] + b",".join(children) + data[array.end - 1 : item.end]
