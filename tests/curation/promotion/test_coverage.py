import pytest

from spanmill import RequestError
from tests.curation.promotion.conftest import ticket
from tests.support.questions import QUESTIONS


def test_a_sample_covers_rare_topics_within_each_failure_group(bench):
    common, *rare = QUESTIONS.values()
    openings = ("", "Hello. ", "Quick question: ", "Good morning! ", "Sorry, but ", "Hi there. ")
    asked = [opening + question for opening in openings for question in common]
    asked += [question for same in rare for question in same[:3]]
    bench.send(*map(ticket, asked), ticket("Something else", error=KeyError("sku")))

    result = bench.promote(sample=4, cover="topics")

    taken = [example["input"]["input"] for example in result["examples"]]
    for same in QUESTIONS.values():
        assert sum(text.endswith(tuple(same)) for text in taken) == 1
    assert [(group["available"], group["sampled"]) for group in result["groups"]] == [
        (36, 3),
        (1, 1),
    ]
    assert bench.promote(sample=4, cover="topics")["added"] == 0
    with pytest.raises(RequestError, match="needs `sample`"):
        bench.promote(cover="topics")
