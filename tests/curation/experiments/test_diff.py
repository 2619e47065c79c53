from hypothesis import given
from hypothesis import strategies as st

from curation.experiments.comparison.diff import comparable_text, diff, piece

texts = st.text('ab é\n".', max_size=40)


def side(pieces, change):
    return "".join(each["text"] for each in pieces if each["change"] in ("same", change))


@given(texts, texts)
def test_pieces_rebuild_both_texts(old, new):
    pieces = diff(old, new)
    assert (side(pieces, "removed"), side(pieces, "added")) == (old, new)


def test_whole_words_change():
    assert diff("It is in Oslo today", "It is in Olso today") == [
        piece("same", "It is in "),
        piece("removed", "Oslo"),
        piece("added", "Olso"),
        piece("same", " today"),
    ]


def test_key_order_is_no_difference():
    assert comparable_text({"a": 1, "b": 2}) == comparable_text({"b": 2, "a": 1})


def test_a_huge_rewrite_is_replaced_whole():
    old, new = ("".join(f"{word}{n}\n" for n in range(50_000)) + word for word in "ab")
    assert [each["change"] for each in diff(old, new)] == ["removed", "added"]
