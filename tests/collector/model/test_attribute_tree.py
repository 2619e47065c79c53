import itertools

import pytest

from collector.model.attribute_tree import nest, read_path


@pytest.mark.parametrize(
    ("flat", "tree"),
    [
        ({"a.b": 1, "a.c": None, "d": [1]}, {"a": {"b": 1}, "d": [1]}),
        ({"m.10.r": "c", "m.2.r": "b", "m.0.r": "a"}, {"m": [{"r": "a"}, {"r": "b"}, {"r": "c"}]}),
        ({"m.0": "a", "m.1": "b"}, {"m": {"0": "a", "1": "b"}}),
        ({"m.0.r": "a", "m.size": 1}, {"m": {"0": {"r": "a"}, "size": 1}}),
        ({"a": 1, "a.b": 2, "a.b.c": 3}, {"a": 1, "a.b": 2, "a.b.c": 3}),
        ({"metadata": "{oops", "metadata.k": 1}, {"metadata": "{oops", "metadata.k": 1}),
        (
            {"metadata": '{"x": {"y": 1, "z": 2}}', "metadata.x.y": 9},
            {"metadata": {"x": {"y": 9, "z": 2}}},
        ),
        ({"metadata": '{"x": 1}', "metadata.x.y": 9}, {"metadata": {"x": 1, "x.y": 9}}),
        ({"input.value": '{"q": 1}'}, {"input": {"value": '{"q": 1}'}}),
        ({"metadata": "[" * 99 + "]" * 99}, {"metadata": "[" * 99 + "]" * 99}),
    ],
)
def test_the_tree_is_the_same_in_every_order(flat, tree):
    for order in itertools.permutations(flat.items()):
        assert nest(dict(order)) == tree


ATTRIBUTES = {
    "llm.input_messages.1.message.role": "user",
    "llm.input_messages.3.message.role": "tool",
    "input.value": '{"order": {"id": 9007199254740993, "items": ["a", "b"]}, "a.b": false}',
    "metadata": '{"plan": "gold", "x": {"y": 1, "z": 2}}',
    "metadata.x.y": 9,
    "tags": ["red", "blue"],
    "a": 1,
    "a.b": 2,
}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("llm", "input_messages"), [{"message": {"role": r}} for r in ("user", "tool")]),
        (("llm", "input_messages", 1, "message"), {"role": "user"}),
        (("llm", "input_messages", 0), None),
        (("llm.input_messages", 3, "message.role"), "tool"),
        (("input", "value"), ATTRIBUTES["input.value"]),
        (("input", "value", "order", "id"), 2**53 + 1),
        (("input", "value", "order", "items", 1), "b"),
        (("input", "value", "a.b"), False),
        (("metadata",), {"plan": "gold", "x": {"y": 9, "z": 2}}),
        (("metadata", "x"), {"y": 9, "z": 2}),
        (("metadata", "x", "y"), 9),
        (("metadata", "x", "z"), 2),
        (("tags", 1), "blue"),
        (("tags", 2), None),
        (("a",), 1),
        (("a", "b"), 2),
        (("nothing",), None),
    ],
)
def test_read_path(path, value):
    assert read_path(ATTRIBUTES, path) == value
