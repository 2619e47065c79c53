import json
import math

import pytest

from collector.model.json_text import MAX_DEPTH, parsed, read_json
from collector.model.paths import value_at


def test_json_as_apps_send_it_is_read():
    found = parsed('{"tenant": "acme", "score": NaN, "cut": "\\ud83d", "far": -Infinity}')
    assert math.isnan(found.pop("score"))
    assert found == {"tenant": "acme", "cut": "?", "far": -math.inf}
    assert read_json("[NaN]", non_finite=str) == ["NaN"]


@pytest.mark.parametrize(
    "text",
    ["7", '"a"', "{oops", "[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), "[" * 100_000],
    ids=["number", "string", "broken", "deep", "endless"],
)
def test_other_text_stays_text(text):
    assert parsed(text) is text


RECORD = {
    "a.b": 1,
    "a": {"b": 2, "c.d": 3},
    "messages": [{"content": "first"}, {"content": "last"}],
    "output.value": json.dumps({"data": {"content": json.dumps({"error": "no"})}, "x": math.nan}),
}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("a.b", 1),
        ("a.c.d", 3),
        ("messages.-1.content", "last"),
        (("messages", 0, "content"), "first"),
        ("messages.2.content", None),
        ("output.value.data.content.error", "no"),
        ("output.value.data.content.error.more", None),
    ],
)
def test_value_at(path, value):
    assert value_at(RECORD, path) == value
