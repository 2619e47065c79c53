"""`repeated_question`: the user asked the same thing again, so the answer before did not serve."""

import re
from difflib import SequenceMatcher

from collector.signals.base import BuiltIn, Finding, Verdicts, on_turn, shortened
from collector.signals.traces import TraceOutline

_SECOND = 10**9
_SAME_SITTING_NS = 3600 * _SECOND
_MOST_WORDS_REPHRASED = 60
_ALIKE = 0.9

_WORD = re.compile(r"\w+")
_FILLER_TEXT = """
    a an the my our please pls plz kindly hi hello hey so well um just again still once more really
    actually asked asking said repeat repeating i me you can could would will is are am s do does
    tell know want need like to that it this as already now but and"""
# A message of only these words answers the assistant or asks it to go on.
_NO_QUESTION_TEXT = """
    yes yeah yep yup sure ok okay k fine no nope not thanks thank thx great good perfect cool nice
    awesome right correct exactly confirm confirmed agree approve approved proceed go ahead on
    continue next another one try keep going done sounds looks got bye goodbye much very lot with
    for your help all y n sí si ja oui nein non danke gracias merci"""
_FILLER, _NO_QUESTION = frozenset(_FILLER_TEXT.split()), frozenset(_NO_QUESTION_TEXT.split())
_NEGATIONS = frozenset({"not", "no", "never", "t", "dont", "without"})


def _find(trace: TraceOutline) -> Verdicts:
    question, earlier = trace.question, _question_before(trace)
    if not question or not earlier or trace.continues_turn or not _is_repeat(earlier, question):
        return on_turn(trace, None)
    related = trace.previous.top if trace.previous else None
    return on_turn(trace, Finding(f"Asked again: {shortened(question)}", related=related))


def _question_before(trace: TraceOutline) -> str | None:
    if trace.question_in_history or not (previous := trace.previous):
        return trace.question_in_history
    pause = trace.top.start_time - previous.top.end_time
    # An app may pass one message to several model calls at once, each in a trace of its own.
    is_same_turn = trace.top.span_kind == "LLM" and pause < _SECOND
    is_other_step = trace.top.name != previous.top.name and pause < _SECOND
    if is_same_turn or is_other_step or pause > _SAME_SITTING_NS:
        return None
    return previous.question


def _is_repeat(earlier: str, later: str) -> bool:
    before, now = _words(earlier), _words(later)
    if all(word in _NO_QUESTION or (word.isdigit() and len(word) < 3) for word in now):
        return False
    if before == now:
        return True
    # In a long prompt the template would outweigh the one word that differs.
    if max(len(before), len(now)) > _MOST_WORDS_REPHRASED:
        return False
    added, dropped = set(now) - set(before), set(before) - set(now)
    is_telling = any(word in _NEGATIONS or not word.isalpha() for word in added | dropped)
    if is_telling or (added and dropped and not _is_respelt(added, dropped)):
        return False
    return SequenceMatcher(None, " ".join(before), " ".join(now)).ratio() >= _ALIKE


def _is_respelt(added: set[str], dropped: set[str]) -> bool:
    one, other = (" ".join(sorted(words)) for words in (added, dropped))
    return abs(len(one) - len(other)) < 2 and SequenceMatcher(None, one, other).ratio() > 0.8


def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.casefold()) if word not in _FILLER]


SIGNAL = BuiltIn(
    "repeated_question",
    "The user asked the same as in the turn before.",
    in_trace=_find,
)
