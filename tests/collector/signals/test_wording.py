"""The signals that read text, on the texts in wording.toml."""

import tomllib
from pathlib import Path

from tests.collector.signals.conftest import model_call, turn, user
from tests.support.otlp import span

WORDING = tomllib.loads(Path(__file__).with_name("wording.toml").read_text("utf-8"))


def texts(name):
    return WORDING[name]["yes"] + WORDING[name]["no"]


def test_refusal(watch):
    cases = {text: model_call(text) for text in texts("refusal")}
    assert watch.flagged("refusal", cases) == set(WORDING["refusal"]["yes"])


def test_tool_error(watch):
    cases = {text: span("tool", "TOOL", {"output.value": text}) for text in texts("tool_error")}
    assert watch.flagged("tool_error", cases) == set(WORDING["tool_error"]["yes"])


def test_instructions_that_ask_for_json(watch):
    for role in ("system", "user"):
        cases = {
            text: model_call("Friday.", {"role": role, "content": text}, user("When?"))
            if role == "system"
            else model_call("Friday.", user(text))
            for text in texts("asks_for_json")
        }
        assert watch.flagged("invalid_json", cases) == set(WORDING["asks_for_json"]["yes"])


def test_frustration(watch):
    watch.send(*(turn("Hello", session=text) for text in texts("frustration")))
    cases = {text: turn(text, session=text, at=9) for text in texts("frustration")}
    assert watch.flagged("frustration", cases) == set(WORDING["frustration"]["yes"])


def test_repeated_question(watch):
    pairs = list(map(tuple, texts("repeated_question")))
    watch.send(*(turn(pair[0], session=str(pair)) for pair in pairs))
    cases = {pair: turn(pair[1], session=str(pair), at=9) for pair in pairs}
    expected = set(map(tuple, WORDING["repeated_question"]["yes"]))
    assert watch.flagged("repeated_question", cases) == expected
