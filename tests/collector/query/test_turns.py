"""The fields `question` and `answer`."""

import json
from itertools import permutations

from tests.collector.query.shop import Project
from tests.support.otlp import span


def said(question=None, answer=None):
    sides = {"input.value": question, "output.value": answer}
    return {key: text for key, text in sides.items() if text}


def turns(project):
    answers = project.column("answer")
    return {
        name: (question, answers[name]) for name, question in project.column("question").items()
    }


def test_own_turns(span_store):
    state = [{"type": kind, "data": {"content": kind}} for kind in ("human", "ai")]
    project = Project(
        span_store,
        span("plain", "AGENT", said("Where?", "Here.")),
        span("graph", "CHAIN", said(*(json.dumps({"messages": m}) for m in (state[:1], state)))),
        span("tool", "TOOL", said("7", "shipped")),
    )
    assert turns(project) == {
        "plain": ("Where?", "Here."),
        "graph": ("human", "ai"),
        "tool": (None, None),
    }
    assert project.names("'here' in answer and question == 'Where?'") == ["plain"]


def test_a_root_without_content_takes_the_turn_beneath_it_in_any_order(span_store):
    root = span("root", ms=9000)
    beneath = [
        span("load", "CHAIN", said("u71", "loaded"), parent=root, ms=8000),
        span("first", "LLM", said("In stock?", "Let me look."), parent=root, at=1),
        span("last", "LLM", said("Go on", "Yes."), parent=root, at=2),
    ]
    for order in list(permutations([root, *beneath]))[::9]:
        project = Project(span_store)
        for each in order:
            project.add(each)
        assert turns(project)["root"] == ("In stock?", "Yes.")
    assert project.names("'stock' in question") == ["first", "root"]
    assert project.names("parent_span.answer == 'Yes.'") == ["first", "last", "load"]
    assert project.names("any(s.answer == answer and s.name == 'root' for s in trace.spans)") == [
        "last",
        "root",
    ]


def test_a_turn_that_broke_off_has_no_answer(span_store):
    crashed, silent = span("crashed", error="boom"), span("silent")
    project = Project(
        span_store,
        crashed,
        silent,
        *(span("a", "LLM", said("Q", "Let me look."), parent=root) for root in (crashed, silent)),
        span("b", "LLM", said("Q"), parent=silent, at=1, error="timeout"),
    )
    assert turns(project)["crashed"] == turns(project)["silent"] == ("Q", None)
