"""Prompts against examples, and replies against expected outputs."""

import json

import pytest

from collector.errors import InvalidInputError
from curation.contract.playground import Evaluator
from curation.evaluators.judge import read_grade
from curation.evaluators.matching import expected_by, mismatch, named
from curation.models.chat import Chat
from curation.models.parameters import for_provider
from curation.models.providers import Providers
from curation.playground.settings import PlaygroundSettings
from curation.prompts.examples import combine

FIND = {"type": "function", "function": {"name": "find"}}


def messages(*lines):
    return [dict(zip(("role", "content"), line.split(": ", 1), strict=True)) for line in lines]


TURNS = ["user: Hi", "assistant: Hello", "user: Wet box"]
PROMOTED = {"messages": messages("system: Old", *TURNS), "tools": [FIND], "shop": "Ada"}
FLAT = {"note": "Wet box", "order": {"id": 7}}


@pytest.mark.parametrize(
    ("prompt", "given", "sources", "sent"),
    [
        ([], PROMOTED, {}, ["system: Old", *TURNS]),
        (["system: For {{shop}}"], PROMOTED, {}, ["system: For Ada", *TURNS]),
        (["system: New", "user: Saved turn"], PROMOTED, {}, ["system: New", *TURNS]),
        (["system: For {{shop}}", "user: Saved turn"], PROMOTED, {}, ["system: For Ada", *TURNS]),
        (
            ["user: Q", "assistant: A"],
            PROMOTED,
            {},
            ["system: Old", "user: Q", "assistant: A", *TURNS],
        ),
        (["user: About {{shop}}"], PROMOTED, {}, ["user: About Ada"]),
        (["user: <{{q}}>"], PROMOTED, {"q": "messages.-1.content"}, ["user: <Wet box>"]),
        (["user: {{note}} {{order}}"], FLAT, {}, ['user: Wet box {"id":7}']),
        (["user: {{n}}"], FLAT, {"n": "order.id"}, ["user: 7"]),
        (["user: <{{note}}>"], {"note": None}, {}, ["user: <>"]),
        (["system: Sort"], {"note": "Wet box"}, {}, ["system: Sort", "user: Wet box"]),
        (["system: Sort"], FLAT, {}, ["system: Sort", 'user: {"note":"Wet box","order":{"id":7}}']),
        (["system: {{order}}"], FLAT, {}, ['system: {"id":7}', "user: Wet box"]),
        (["system: {{note}}", "user: Go"], FLAT, {}, ["system: Wet box", "user: Go"]),
    ],
)
def test_a_prompt_and_an_input_make_one_conversation(prompt, given, sources, sent):
    chat, notes = combine(Chat(messages=messages(*prompt)), given, sources)
    assert chat.plain()["messages"] == messages(*sent)
    assert chat.tools == given.get("tools", [])
    assert bool(notes) == ("user: Saved turn" in prompt)


@pytest.mark.parametrize(
    ("prompt", "given", "advice"),
    [
        ("user: {{notes}}", FLAT, "notes=note"),
        ("user: {{note}}", PROMOTED, "note=messages.-1.content"),
        ("user: Sort {note}", FLAT, "every example would get the same request"),
    ],
)
def test_a_prompt_that_misses_the_input_is_refused(prompt, given, advice):
    with pytest.raises(InvalidInputError, match=advice):
        combine(Chat(messages=messages(prompt)), given, {})


def calling(call_id="a", **arguments):
    call = {"id": call_id, "function": {"name": "find", "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "tool_calls": [call]}


CALL = {"messages": [calling(order=7, fast=True)]}


@pytest.mark.parametrize(
    ("kind", "options", "output", "passing", "failing"),
    [
        ("exact_match", {}, {"desk": "billing"}, " billing\n", "Billing"),
        ("exact_match", {"ignore_case": True}, {"desk": "Straße"}, "STRASSE", "Strasse."),
        ("exact_match", {}, {"count": 0}, "0", ""),
        ("exact_match", {}, {"messages": messages("assistant: Yes")}, "Yes", calling()),
        ("exact_match", {}, CALL, calling("b", fast=True, order=7), calling(order=8, fast=True)),
        ("exact_match", {}, CALL, calling(order=7.0, fast=True), ""),
        ("exact_match", {}, {"a": "x", "b": 1}, '{"b": 1, "a": "x"}', "x"),
        ("exact_match", {"field": "b.0"}, {"a": "x", "b": ["y"]}, "y", "x"),
        ("contains", {}, {"desk": "billing"}, "Ask billing.", "Ask sales."),
        ("contains", {}, {"words": ["wet", "box"]}, "box is wet", "box"),
        ("contains", {}, CALL, calling(order=7, fast=True) | {"content": "Wait."}, "No call."),
        ("contains", {"value": "find"}, {}, calling(), "lost"),
        ("regex", {"value": r"^\d+$"}, {}, "42\n", "4 2"),
        ("regex", {"ignore_case": True}, {"pattern": "bill(ing)?"}, "BILL", "sales"),
        ("regex", {"value": "^(a+)+$"}, {}, "aaa", "a" * 100_000 + "!"),
        (
            "json_equal",
            {},
            {"a": 1, "b": [True]},
            '```json\n{"b":[true],"a":1.0}\n```',
            '{"a":1,"b":[1]}',
        ),
        ("json_equal", {}, {"label": "x"}, '{"label": "x"}', "x"),
        (
            "json_equal",
            {},
            {"answer": '{"n": 9007199254740993}'},
            '{"n":9007199254740993}',
            '{"n":9007199254740992}',
        ),
        ("trajectory", {}, CALL, calling(fast=True, order=7.0), calling(order=7, fast=1)),
        ("trajectory", {"ignore_arguments": True}, CALL, calling(), "No call."),
        ("trajectory", {}, {"tool_calls": []}, "No call.", calling()),
        ("json_equal", {}, {"order": 7}, calling(order=7), calling(order="7")),
        ("json_equal", {}, CALL, calling(fast=True, order=7), '{"order": 7, "fast": true}'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_evaluators_pass_and_fail(kind, options, output, passing, failing):
    evaluator = Evaluator(kind=kind, **options)
    replies = [
        r if isinstance(r, dict) else {"role": "assistant", "content": r}
        for r in (passing, failing)
    ]
    messages = Chat(messages=replies).messages
    results = [not mismatch(evaluator, reply, expected_by(evaluator, output)) for reply in messages]
    assert results == [True, False]


@pytest.mark.parametrize(
    "output",
    [
        {},
        {"answer": None},
        {"answer": " "},
        {"messages": []},
        {"messages": messages("assistant: ")},
    ],
)
def test_a_blank_output_expects_nothing(output):
    assert expected_by(Evaluator(kind="contains"), output) is None
    assert expected_by(Evaluator(kind="contains", field="answer"), output) is None


def test_evaluators_get_distinct_names_and_bad_ones_are_refused():
    contains = Evaluator(kind="contains")
    taken = Evaluator(kind="judge", name="contains_2")
    assert list(named([contains, contains, taken])) == ["contains", "contains_3", "contains_2"]
    for evaluators, cause in (
        ([taken, taken], "same name"),
        ([Evaluator(kind="regex", value="(?=a)")], "RE2"),
        ([Evaluator(kind="regex", value="a" * 1001)], "1,000 characters"),
        ([Evaluator(kind="json_equal", value="{oops")], "needs JSON"),
    ):
        with pytest.raises(InvalidInputError, match=cause):
            named(evaluators)


@pytest.mark.parametrize("answer", ["It would pass.", '{"verdict": "maybe"}', "", '{"pass": true}'])
def test_an_unclear_judge_gives_no_verdict(answer):
    with pytest.raises(InvalidInputError, match="no verdict"):
        read_grade(answer)


def test_openai_itself_gets_only_its_own_parameters():
    settings = PlaygroundSettings(providers={"hosted": {"api": "openai"}})
    provider = Providers(settings).get("hosted")
    given = {"max_tokens": 5, "top_k": 3, "tool_choice": {"type": "tool", "name": "find"}}
    assert for_provider(given, provider) == (
        {"max_output_tokens": 5, "tool_choice": FIND},
        ["top_k"],
    )
    assert "no key for hosted" in provider.problem()
