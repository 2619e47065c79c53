import pytest
from hypothesis import given
from hypothesis import strategies as st
from phoenix.client.utils.template_formatters import (
    F_STRING_TEMPLATE_FORMATTER,
    MUSTACHE_TEMPLATE_FORMATTER,
)

from collector.errors import InvalidInputError, TooLargeError
from collector.model.chat.message import Message
from curation.models.chat import Chat
from curation.prompts.diff import diff, outline
from curation.prompts.templates import fill


def filled(text, style, **values):
    return fill([Message(role="user", content=text)], style, values)[0].content


def joined(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join)


@given(joined("{{a}}", "{{ b }}", "\\", "{", "}", " é\n", "{{a.b}}", "{{#a}}"))
def test_mustache_agrees_with_the_phoenix_client(text):
    values = {"a": "<1&>", "b": "\\2."}
    expected = MUSTACHE_TEMPLATE_FORMATTER.format(text, variables=values)
    assert filled(text, "MUSTACHE", **values) == expected


@given(joined("{a}", "{b}", "{{", "}}", " é\n", "\\"))
def test_f_strings_agree_with_the_phoenix_client(text):
    values = {"a": "{b}", "b": "2"}
    expected = F_STRING_TEMPLATE_FORMATTER.format(text, variables=values)
    assert filled(text, "F_STRING", **values) == expected


def test_values_stay_text_and_structures_become_json():
    text = filled("{{a}} {{b}}", "MUSTACHE", a="{{b}}", b={"n": 2**70, "ok": True})
    assert text == '{{b}} {"n":1180591620717411303424,"ok":true}'
    assert filled("{{a}}", "NONE", a="x") == "{{a}}"


@pytest.mark.parametrize("text", ["{a.__class__}", "{a[0]}", "{a:>999999999}", "{a!r}", "{}", "{a"])
def test_an_f_string_cannot_do_more_than_name_a_variable(text):
    with pytest.raises(InvalidInputError, match="plain brace twice"):
        filled(text, "F_STRING", a="x")


def test_a_template_cannot_multiply_a_value_without_end():
    with pytest.raises(TooLargeError):
        filled("{{a}}" * 50_000, "MUSTACHE", a="x" * 1_000_000)


def chat_of(text):
    return Chat(model="m", messages=[{"role": "user", "content": text}])


@given(joined("a\n", "b\n", "c", "\n"), joined("a\n", "b\n", "c", "\n"))
def test_a_diff_holds_both_versions(old, new):
    lines = diff(chat_of(old), chat_of(new))
    assert [line["text"] for line in lines if line["change"] != "added"] == outline(chat_of(old))
    assert [line["text"] for line in lines if line["change"] != "removed"] == outline(chat_of(new))


def test_one_changed_line_in_a_long_prompt_is_the_whole_diff():
    lines = diff(*(chat_of("same\n" * 5000 + word + "\nsame" * 5000) for word in ("old", "new")))
    changed = [(line["change"], line["text"].strip()) for line in lines if line["change"] != "same"]
    assert changed == [("removed", "old"), ("added", "new")]
