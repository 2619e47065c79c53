from hypothesis import given, settings
from hypothesis import strategies as st

from spanmill.web.payloads import preview
from spanmill.web.templating import create_environment

VIEW = create_environment().from_string(
    '{% import "macros/values.html" as values %}{{ values.value(content) }}'
)
KEYS = st.sampled_from(
    ["messages", "role", "content", "text", "tool_calls", "function", "name", "image_url", "url"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.binary() | st.just("<u>") | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
MESSAGES = st.lists(
    st.fixed_dictionaries({"role": st.just("<u>"), "content": VALUES, "tool_calls": VALUES}),
    max_size=2,
)


@settings(max_examples=200)
@given(VALUES | MESSAGES)
def test_a_value_of_any_shape_shows_as_text(content):
    assert "<u>" not in VIEW.render(content=content)
    assert len(preview(content)) <= 160


def test_a_long_conversation_keeps_its_ends_and_says_what_it_left_out():
    html = VIEW.render(content=[{"role": "user", "content": f"[{n}]x"} for n in range(250)])
    assert [f"[{n}]x" in html for n in (0, 19, 20, 69, 70, 249)] == [1, 1, 0, 0, 1, 1]
    assert "50 messages left out" in html
