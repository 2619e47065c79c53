"""`repeated_question`: the user asked the same thing again, so the answer before did not serve."""

import re
import unicodedata
from difflib import SequenceMatcher
from itertools import filterfalse

from collector.signals.base import BuiltIn, Finding, Verdicts, any_of, on_turn, shortened
from collector.signals.traces import TraceOutline

_SECOND = 10**9
_SAME_SITTING_NS = 3600 * _SECOND
_MOST_WORDS_REPHRASED = 60

_WORD = re.compile(r"\w+[+#]*|(?<=\d) ?[-+*/^] ?(?=\d)")
_ACCENT = re.compile("[\u0300-\u036f]")
_SENTENCE = re.compile(r"[^.!?\n]+\??")
# With these the user says that the question is not a new one.
_ASKED_BEFORE = re.compile(
    r"\b"
    + any_of(
        r"(?:i'll |i will |let me |i'm |i am )?(?:ask|try|say)(?:ing)? (?:you |it |this )?again",
        r"(?:one|once) more(?: time)?(?=\W*[,:.])|(?:^|(?<=[.!?] ))again\b|still waiting",
        r"(?:as |like )?i (?:just |already )?(?:said|asked)|i repeat|let me (?:repeat|rephrase)",
        r"my question (?:was|is)|for the \w+ time|(?:\w+ ){0,3}\w*(?:not|n't) answer\w*"
        r"(?: (?:me|my question))?|that'?s not what i asked",
    )
)
# Each of those phrases has one of these, which are far quicker to look for.
_REMINDER_STEMS = ("again", "more", "wait", "said", "asked", "rep", "question", " time", "t answer")
_ENDING_CHARACTERS = 80
# Around these the order of words matters: from Paris to Rome is not from Rome to Paris.
_DIRECTION = re.compile(r"\b(?:(?<!you )(?<!want )to|from|into|than|before|after|with)\b|[-/^]")
_FILLER_TEXT = """
    a an the my our please pls plz kindly hi hello hey so well um just again still really sorry
    actually exactly then anyone anybody i me you can could would will is are am s do does ll d m
    tell know want need like to that it this as already now but and of"""
# A message of only these words answers the assistant or asks it to go on.
_NO_QUESTION_TEXT = """
    yes yeah yep yup sure ok okay k fine no nope not thanks thank thx great good perfect cool nice
    awesome right correct exactly confirm confirmed agree approve approved proceed go ahead on
    continue next another one try keep going done sounds looks got bye goodbye much very lot with
    for your help all more y n sí si ja oui nein non danke gracias merci"""
_FILLER, _NO_QUESTION = frozenset(_FILLER_TEXT.split()), frozenset(_NO_QUESTION_TEXT.split())
_ASKS_FOR_MORE = re.compile(r"\b(?:another|next|(?:show|tell|give|load)(?: me)? more)\b")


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
    earlier = _plain(earlier)
    later, reminders = _without_reminders(_plain(later))
    if not reminders and _ends_in_new_words(later, earlier):
        return False
    now = _words(later)
    if all(word in _NO_QUESTION or (word.isdigit() and len(word) < 3) for word in now):
        return False
    if _ASKS_FOR_MORE.search(later) and len(now) < 5:
        return False
    before = _words(_without_reminders(earlier)[0])
    # In a long prompt the template would outweigh the one word that differs.
    if before == now or max(len(before), len(now)) > _MOST_WORDS_REPHRASED:
        return before == now
    if reminders and _overlaps(before, now):
        return True
    # The question may have stood between a greeting and thanks.
    asked = [_words(part) for part in _SENTENCE.findall(earlier) if part.endswith("?")]
    in_order = list if _DIRECTION.search(later) else sorted
    return any(
        len(words) == len(now) and all(map(_is_same_word, in_order(words), in_order(now)))
        for words in (before, *(words for words in asked if len(words) > 1))
    )


def _without_reminders(text: str) -> tuple[str, int]:
    """The text, and how many were taken out."""
    may_have_one = any(map(text.__contains__, _REMINDER_STEMS))
    return _ASKED_BEFORE.subn(" ", text) if may_have_one else (text, 0)


def _ends_in_new_words(later: str, earlier: str) -> bool:
    """It rules out most questions at a glance. A slip of the finger leaves one end of a word."""
    for word in reversed(_words(later[-_ENDING_CHARACTERS:].partition(" ")[2])):
        start, end = (word.removesuffix("s")[:3], word[-2:]) if word.isalpha() else (word, word)
        if start not in earlier and end not in earlier:
            return True
    return False


def _overlaps(before: list[str], now: list[str]) -> bool:
    """Half of the words are shared, and no number is new."""
    added = set(now) - set(before)
    return len(added) * 2 <= len(set(now)) and all(word.isalpha() for word in added)


def _is_same_word(one: str, other: str) -> bool:
    """But for a plural or a slip of the finger. Short words differ by one letter too often."""
    if one == other or not (one + other).isalpha():
        return one == other
    is_close = one[0] == other[0] and abs(len(one) - len(other)) < 2 and len(one + other) > 10
    return one.removesuffix("s") == other.removesuffix("s") or (
        is_close and SequenceMatcher(None, one, other).ratio() > 0.82
    )


def _plain(text: str) -> str:
    text = text.casefold().replace("’", "'")
    return text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))


def _words(text: str) -> list[str]:
    return list(map(str.strip, filterfalse(_FILLER.__contains__, _WORD.findall(text))))


SIGNAL = BuiltIn(
    "repeated_question",
    "The user asked the same as in the turn before.",
    in_trace=_find,
)
