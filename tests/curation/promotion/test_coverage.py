import pytest

from spanmill import RequestError
from tests.curation.promotion.conftest import ticket
from tests.support.questions import QUESTIONS


def test_a_sample_covers_rare_topics_within_each_failure_group(bench):
    common, *others = QUESTIONS.values()
    openings = ("", "Hello. ", "Quick question: ", "Good morning! ", "Sorry, but ", "Hi there. ")
    asked = [opening + question for opening in openings for question in common]
    rare = {questions[0] for questions in others}
    bench.send(*map(ticket, [*asked, *rare]), ticket("Something else", error=KeyError("sku")))

    def taken(result):
        return {example["input"]["input"] for example in result["examples"]}

    assert not rare <= taken(bench.promote(sample=8, dry_run=True))
    result = bench.promote(sample=8, cover="topics")
    assert rare <= taken(result)
    assert [(each["available"], each["sampled"]) for each in result["groups"]] == [(32, 7), (1, 1)]
    assert bench.promote(sample=8, cover="topics")["added"] == 0
    with pytest.raises(RequestError, match="needs `sample`"):
        bench.promote(cover="topics")
