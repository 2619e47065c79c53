"""`derive` takes any value, and what it returns can be stored."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.conventions import derive
from collector.model.chat.call import ModelCall
from collector.model.chat.records import as_chat_input, as_chat_output
from collector.model.chat.turn import read_turn
from collector.model.json_text import parsed_object
from collector.model.values import encode_value
from tests.collector.conventions.recordings import event, recorded_spans
from tests.support.corpus import CORPUS

PATHS = sorted([*CORPUS.glob("*/0*"), *(Path(__file__).parent / "tool_runs").glob("*.[pj]*")])
SPANS = list(recorded_spans(*PATHS).values())
PARTS = [name for name in vars(ModelCall) if not name.startswith("_")]
SURROGATE = "\ud83d"
ODD = [
    *(None, True, -1, 0, 2**63, 10**400, 1.5, float("nan"), float("inf"), b"\xff"),
    *("", "\x00", SURROGATE, "²", "9" * 5000, "[", '{"a":', '"', "[1e999]", '["\\ud83d"]'),
    *(f"[{'9' * 5000}]", "[" * 5000 + "]" * 5000, "[" * 900 + "]" * 900),
    *([], {}, [None], [[]], [{}], {"role": []}, {"type": {}}, {"lc": 1, "id": [[]]}),
]
WORDS = [
    *("role", "content", "parts", "type", "text", "tool", "assistant", "tool_calls", "function"),
    *("id", "name", "message", "messages", "tool_call", "tool-result", "blob", "image_url"),
    *("reasoning", "source", "usage", "choices", "kwargs", "lc", "data", "output", "input"),
    *("score", "function_call", "system", "tools"),
]
words = st.sampled_from(WORDS)
values = st.recursive(
    st.sampled_from(ODD) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=8,
)


def damaged(value, odd, chance):
    """The value with one of its parts replaced, inside JSON text too."""
    if isinstance(value, str) and value.startswith(("[{", '{"')) and chance.random() < 0.9:
        try:
            return json.dumps(damaged(json.loads(value), odd, chance), default=repr)
        except ValueError:
            return odd
    if isinstance(value, list | dict) and value and chance.random() < 0.85:
        copy = value.copy()
        at = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy[at] = damaged(value[at], odd, chance)
        return copy
    return odd


def check(name, attributes, events, odd):
    has_bare_surrogate = repr(SURROGATE) in repr(odd)
    added = derive(name, attributes, events)
    assert not added.keys() & attributes.keys()
    for key, value in added.items():
        assert type(value) in (str, int, float, list)
        # A bare surrogate may pass through, but an escape in JSON must never turn into one.
        if not has_bare_surrogate:
            encode_value(value)[1].encode()
        if key.startswith("llm.token_count"):
            assert 0 <= value < 2**63
    if not has_bare_surrogate:  # Ingest repairs those.
        read_as_chat(attributes | added)


def read_as_chat(stored):
    call = ModelCall(stored)
    for part in PARTS:
        getattr(call, part)
    for is_model_call in (True, False):
        read_turn(stored, is_model_call)
        as_chat_input(parsed_object(stored.get("input.value")), is_model_call)
    as_chat_output(parsed_object(stored.get("output.value")))


@settings(max_examples=200)
@given(values, st.integers(0, 2**32))
def test_recorded_spans_with_a_part_replaced(odd, seed):
    chance = random.Random(seed)
    for name, attributes, events in chance.sample(SPANS, 25):
        changed = {
            key: damaged(value, odd, chance) if chance.random() < 0.3 else value
            for key, value in attributes.items()
        }
        changed_events = [
            event(
                item.name,
                {key: damaged(value, odd, chance) for key, value in item.attributes.items()},
            )
            for item in events
        ]
        check(name, changed, changed_events, odd)


@pytest.mark.parametrize("odd", ODD, ids=range(len(ODD)))
def test_every_value_replaced_at_once(odd):
    kept = ("gen_ai.operation.name", "ai.operationId", "langfuse.observation.type")
    for name, attributes, events in SPANS[::5]:
        check(
            name, {key: attributes[key] if key in kept else odd for key in attributes}, events, odd
        )
