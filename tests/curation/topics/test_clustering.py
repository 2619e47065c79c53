import sys

import numpy as np
import pytest

from collector.errors import InvalidInputError
from curation.topics import clustering
from curation.topics.embedder import Embedder
from curation.topics.naming import name_groups
from curation.topics.templates import by_template

THINGS = ["tent", "bicycle", "piano", "oven", "camera"]
VERBS = ["cancel", "track", "change", "return", "repeat"]


def clouds(sizes):
    rng = np.random.default_rng(1)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    vectors = rng.normal(size=(len(sizes), 64))[labels] + 0.5 * rng.normal(size=(len(labels), 64))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32), labels


@pytest.mark.parametrize("at_once", [4000, 20])
def test_groups_are_found_whether_or_not_all_fit_one_round(monkeypatch, at_once):
    monkeypatch.setattr(clustering, "_LINKED_AT_ONCE", at_once)
    vectors, labels = clouds([200, 30, 5, 2, 1])
    found = sorted(labels[rows].tolist() for rows in clustering.cluster(vectors))
    assert found == [[0] * 200, [1] * 30, [2] * 5, [3] * 2, [4]]


def test_variety_takes_one_of_each_group_before_a_second_of_any():
    vectors, labels = clouds([5, 200, 30, 1])
    order = clustering.by_variety(vectors)
    assert labels[order[:7]].tolist() == [1, 2, 0, 3, 1, 2, 0]
    assert sorted(order) == list(range(len(labels)))


def test_every_group_gets_a_name_of_its_own():
    groups = [["Lost my card."], ["lost my card"], ["42"], [""], ["?" * 500]]
    names = name_groups([dict.fromkeys(texts, 2) for texts in groups])
    assert names == ["Lost my card", "Lost my card (2)", "42", "(blank)", "?" * 69 + "…"]


def test_a_name_is_the_sentence_that_says_most_about_its_group():
    atm = {
        "I was out late. Hi there, the ATM kept my card. What now?": 1,
        "The ATM on the corner by my office kept it": 1,
    }
    names = name_groups(
        [atm, {"I need a new card": 2}, {"你好。我的订单在哪里？": 1, "我的订单在哪里？": 3}]
    )
    assert names == ["The ATM kept my card", "I need a new card", "我的订单在哪里？"]


@pytest.mark.parametrize(
    ("sentences", "words", "templates"),
    [
        (["Return the {} today", "My {} broke down", "Is my {} under warranty?"], THINGS, 3),
        (["Return the {} today", "My {} broke down"], THINGS, 10),
        (["A question about my {}", "Help with the {}", "Explain my {}"], THINGS, 15),
        (["{} my last order", "How do I {} an open order?", "{} order status"], VERBS, 15),
    ],
)
def test_a_sentence_about_many_products_is_one_template(sentences, words, templates):
    texts = [sentence.format(word) for sentence in sentences for word in words]
    assert len(by_template(texts)) == templates


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InvalidInputError, match=r'pip install "\.\[topics\]"'):
        Embedder("any/model").embed(["Hello"])
