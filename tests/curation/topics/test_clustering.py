import sys

import numpy as np
import pytest

from collector.errors import InvalidInputError
from curation.topics import clustering
from curation.topics.embedder import Embedder
from curation.topics.naming import name_groups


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
    groups = [["Lost my card", "I lost my card"], ["Lost my card!"], ["Lost my card?"], ["42"]]
    names = name_groups(groups)
    assert (names[0], names[-1], len(set(names))) == ("Lost my card", "42", 4)


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InvalidInputError, match=r'pip install "\.\[topics\]"'):
        Embedder("any/model").embed(["Hello"])
