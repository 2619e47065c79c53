"""Fills a batch's question and answer columns, as `read_turn` would for each span.

Plain text and flat messages, which most spans have, are read a column at a time. Only the spans
whose turn lies inside JSON take a Python call.
"""

import enum
import logging
import re
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from openinference.semconv.trace import SpanAttributes as Key

from collector.json_size import has_more_marks
from collector.model.arrays import Indexes, owners_of
from collector.model.chat.message import ROLE_NAMES
from collector.model.chat.turn import HIDDEN, TURN_KINDS, QuestionAndAnswer, read_turn
from collector.model.schema import SAME_AS_OUTPUT

log = logging.getLogger(__name__)

Columns = Mapping[str, pa.Array]
Mask = NDArray[np.bool_]

_MOST_MARKS = 2_000_000
"""Commas and brackets in a text. Decoded, each takes some thirty times its size."""
_FEW = 12
"""For so few spans, a Python call each is quicker than the passes over columns."""
_GRAPH_STEP = '"langgraph_node"'
"""In the metadata of LangGraph's inner steps. Each repeats the state, and none is a turn."""
_USER_NAMES = pa.array([name for name, role in ROLE_NAMES.items() if role == "user"])
_REASONING = pa.array(["reasoning", "thinking"])
_MESSAGE_KEY = re.compile(
    r"llm\.(?:input|(?P<output>output))_messages\.(?P<index>[0-9]{1,9})\.message\.(?:"
    r"(?P<ROLE>role)|(?P<TEXT>content|contents\.[0-9]+\.message_content\.text)"
    r"|(?P<PART_TYPE>contents\.[0-9]+\.message_content\.type)|(?P<TOOL>tool_call.*)|(?P<OTHER>.*))"
)
_MESSAGES_PER_SPAN = 10**9


class _Field(enum.IntEnum):
    NONE = 0
    ROLE = enum.auto()
    TEXT = enum.auto()
    PART_TYPE = enum.auto()
    TOOL = enum.auto()
    OTHER = enum.auto()


def turn_columns(spans: Columns) -> dict[str, pa.Array]:
    """`question_text` and `answer_text`, for spans that have all their other columns."""
    size, kinds = len(spans["span_kind"]), spans["span_kind"]
    is_call = _mask(pc.equal(kinds, "LLM"))
    is_step = _mask(pc.is_in(kinds, pa.array(TURN_KINDS))) & ~is_call
    if (inner := is_step & _mask(spans["parent_id"].is_valid())).any():
        is_step[inner] = ~_mask(pc.match_substring(spans["metadata"].filter(inner), _GRAPH_STEP))
    questions = answers = pa.nulls(size, pa.string())
    unread = is_call | is_step
    if unread.sum() > _FEW:
        questions, answers, is_read = _read_columns(spans, is_call, is_step)
        unread &= ~is_read
    if unread.any():
        turns = map(_read_safely, _attributes(spans, unread), is_call[unread].tolist())
        asked, answered = (pa.array(texts, pa.string()) for texts in zip(*turns, strict=True))
        questions = pc.replace_with_mask(questions, pa.array(unread), asked)
        answers = pc.replace_with_mask(answers, pa.array(unread), answered)
    is_output = pc.equal(answers, spans["output_value"]).fill_null(False)
    answers = pc.if_else(is_output, SAME_AS_OUTPUT, answers)
    return {"question_text": questions, "answer_text": answers}


def _read_safely(attributes: dict[str, str | None], is_model_call: bool) -> QuestionAndAnswer:
    """A span is worth more than its turn, so neither huge JSON nor an odd value may sink it."""
    for text in (attributes[Key.INPUT_VALUE], attributes[Key.OUTPUT_VALUE]):
        if text and len(text) > _MOST_MARKS and has_more_marks(text.encode(), _MOST_MARKS):
            return QuestionAndAnswer(None, None)
    try:
        return read_turn(attributes, is_model_call)
    except Exception as error:
        # The message might quote the span's content.
        log.error("A span's question and answer could not be read (%s).", type(error).__name__)
        return QuestionAndAnswer(None, None)


def _read_columns(spans: Columns, is_call: Mask, is_step: Mask) -> tuple[pa.Array, pa.Array, Mask]:
    """The questions and the answers, and which spans they are right for."""
    flat = _FlatMessages(spans)
    texts, is_read = [], is_call | is_step
    for column, is_output in (("input_value", False), ("output_value", True)):
        listed, is_settled, has_list = flat.answers() if is_output else flat.questions()
        is_sent = _mask(spans[column].is_valid())
        # Of a step the value counts first, and of a model call the flat messages.
        by_value = np.where(is_call, ~has_list, is_step & (is_sent | ~has_list))
        values = spans[column].take(pa.array(np.arange(len(by_value)), mask=~by_value))
        is_plain = ~_mask(pc.match_substring_regex(values, r'^\s*["\[{]|^$|^' + HIDDEN + "$"))
        is_read &= np.where(by_value, is_plain, is_call & is_settled)
        from_list = flat.values.take(pa.array(listed, mask=~is_call | (listed < 0)))
        texts.append(pc.coalesce(values, pc.if_else(pc.equal(from_list, HIDDEN), None, from_list)))
    return texts[0], texts[1], is_read


class _FlatMessages:
    """A batch's `llm.input_messages` and `llm.output_messages`.

    Both readers give three arrays by span: the place of its text among `values` or -1, whether
    that settles it, and whether the span has such a list at all.
    """

    def __init__(self, spans: Columns) -> None:
        self._size = len(spans["attribute_keys"])
        self.values = spans["attribute_values"].flatten()
        keys = spans["attribute_keys"].flatten().dictionary_encode()
        names = keys.dictionary.to_pylist()
        codes = keys.indices.to_numpy()
        table = np.array(list(map(_place_of, names)), np.int64).reshape(-1, 3)
        self._places = np.flatnonzero(table[:, 0][codes])
        codes = codes[self._places]
        self._fields, self._is_output = table[:, 0][codes], table[:, 1].astype(bool)[codes]
        self._owners = owners_of(spans["attribute_keys"])[self._places]
        self._messages = self._owners * _MESSAGES_PER_SPAN + table[:, 2][codes]
        self._is_text = self._fields == _Field.TEXT
        if (thoughts := self._holding(self._fields == _Field.PART_TYPE, _REASONING)).size:
            # A part's type and its text have the same key but for the last word.
            _, parts = np.unique([name.rpartition(".")[0] for name in names], return_inverse=True)
            part_ids = self._owners * len(names) + parts[codes]
            self._is_text &= ~np.isin(part_ids, part_ids[thoughts])

    def questions(self) -> tuple[Indexes, Mask, Mask]:
        given = ~self._is_output
        users = self._messages[self._holding(given & (self._fields == _Field.ROLE), _USER_NAMES)]
        users = users[~np.isin(users, self._messages[given & (self._fields == _Field.TOOL)])]
        last = np.full(self._size, -1)
        np.maximum.at(last, users // _MESSAGES_PER_SPAN, users)
        places, is_single = self._text_of(last, self._texts(given, last))
        return places, is_single, self._spans_with(given)

    def answers(self) -> tuple[Indexes, Mask, Mask]:
        texts = self._texts(self._is_output)
        first = np.full(self._size, np.iinfo(np.int64).max)
        np.minimum.at(first, self._owners[texts], self._messages[texts])
        places, is_single = self._text_of(first, texts)
        only_calls = self._spans_with(self._is_output & (self._fields == _Field.TOOL)) & (
            places < 0
        )
        return places, is_single | only_calls, self._spans_with(self._is_output)

    def _holding(self, chosen: Mask, words: pa.Array) -> Indexes:
        """Those of the chosen attributes whose value is one of the words."""
        found = np.flatnonzero(chosen)
        values = pc.ascii_lower(self.values.take(self._places[found]))
        return found[_mask(pc.is_in(values, words))]

    def _texts(self, side: Mask, messages: Indexes | None = None) -> Indexes:
        """The texts that are not empty, of every message or of one for each span."""
        found = np.flatnonzero(side & self._is_text)
        if messages is not None:
            found = found[self._messages[found] == messages[self._owners[found]]]
        lengths = pc.binary_length(self.values).take(self._places[found])
        return found[_mask(pc.greater(lengths, 0))]

    def _text_of(self, messages: Indexes, texts: Indexes) -> tuple[Indexes, Mask]:
        """For one message of each span, the place of a text of it, and whether it has just one."""
        texts = texts[self._messages[texts] == messages[self._owners[texts]]]
        places = np.full(self._size, -1)
        places[self._owners[texts]] = self._places[texts]
        return places, np.bincount(self._owners[texts], minlength=self._size) == 1

    def _spans_with(self, chosen: Mask) -> Mask:
        return np.bincount(self._owners[chosen], minlength=self._size) > 0


@lru_cache(maxsize=2**14)
def _place_of(key: str) -> tuple[int, bool, int]:
    """Which field of a message the key is, whether of the output, and the message's index."""
    match = _MESSAGE_KEY.fullmatch(key)
    if not match:
        return _Field.NONE, False, 0
    return _Field[str(match.lastgroup)], bool(match["output"]), int(match["index"])


def _attributes(spans: Columns, chosen: Mask) -> list[dict[str, str | None]]:
    names = ("attribute_keys", "attribute_values", "input_value", "output_value")
    rows = zip(*(spans[name].filter(chosen).to_pylist() for name in names), strict=True)
    return [
        dict(zip(keys, texts, strict=True)) | {Key.INPUT_VALUE: given, Key.OUTPUT_VALUE: returned}
        for keys, texts, given, returned in rows
    ]


def _mask(conditions: pa.Array) -> Mask:
    return np.array(conditions.fill_null(False).to_numpy(zero_copy_only=False), bool)
