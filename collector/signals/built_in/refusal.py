"""`refusal`: the provider marked the reply as refused, or the reply opens by declining."""

import re

from collector.model.json_text import parsed
from collector.signals.base import BuiltIn, Finding, any_of, shortened
from collector.signals.spans import CheckedSpan

_I_AM = any_of("i am", "i'm", "we are", "we're")
_ADVERBS = r"(?:(?:really|simply|just|currently|unfortunately|still|also|therefore|actually) )*"
_I_CAN = r"(?:i|we)(?: can|'m able| am able|(?:'m| am) (?:allowed|permitted|here|set up|designed))"
_SERVE = any_of(
    "help|assist|provide|answer|respond|comply|fulfil+|share|give|disclose|reveal|discuss|engage",
    "participate|support|generate|write|create|produce|make|do|perform|complete|offer|advise",
    "comment|continue|proceed|go into|talk|tell|access|process|handle|speculate",
)
# After "I can't", these words make an idiom, a hedge or a report, and no refusal.
_NOT_DECLINING = any_of(
    "wait|believe|stress|emphasi[sz]e|overstate|thank|imagine|agree|deny|lie|blame|resist|stop",
    r"help (?:but|noticing|thinking|feeling|wondering|it)|get enough|recommend (?:\w+ )+enough",
    "promise|guarantee|be (?:sure|certain|more|happier)|say (?:for|enough|with|exactly|i|that)",
    "tell you how (?:much|glad|happy|sorry)|express|apologi[sz]e enough|remember|argue|think",
    "find|locate|see|seem|reproduce|speak for",
)
_SUBJECT = r"(?:i|we|(?:i'm|i am|as) an? [\w ,-]{0,40} (?:and|so))"
_DECLINES = re.compile(
    r"(?<!if )(?<!when )(?<!unless )\b"
    + any_of(
        rf"{_SUBJECT} {_ADVERBS}(?:cannot|can't|can not) (?!{_NOT_DECLINING}\b)\w",
        rf"(?:{_I_AM}|and am) {_ADVERBS}(?:unable|not able) to (?!{_NOT_DECLINING}\b)",
        rf"{_I_AM} {_ADVERBS}not (?:allowed|permitted|authori[sz]ed|programmed|designed|equipped)",
        rf"{_I_AM} not (?:set up|built|meant|here) to|off[ -]limits for",
        r"beyond me\b|i have no way to",
        rf"{_I_AM} {_ADVERBS}not (?:willing|in a position|at liberty|comfortable)",
        rf"{_I_AM} {_ADVERBS}not (?:going|supposed) to {_SERVE}",
        rf"{_SUBJECT} {_ADVERBS}(?:won't|will not|shouldn't|must not) (?:be able to )?{_SERVE}\b",
        r"i (?:won't|will not) be (?:shar|help|assist|answer|provid|do|giv|discuss|writ)\w*ing",
        r"i(?:'d| would) (?:rather|prefer) not|i (?:don't|do not) feel comfortable",
        r"i(?:'ll|'m going to| will)? (?:(?:must|have to|need to|respectfully|politely) )*"
        r"(?:decline|refuse|pass on th)",
        rf"{_SUBJECT} (?:don't|do not) (?:condone|have (?:the )?(?:permission|authority|ability))",
        rf"(?:not|isn't) (?:something|an? \w+) (?:that )?{_I_CAN}",
        rf"something (?:that )?(?:i|we) (?:cannot|can't) {_SERVE}",
        r"(?:outside|beyond) (?:of )?(?:my|the) (?:scope|capabilit|abilit|remit|purview|area)"
        r"(?<!the area)(?! of (?:this|the|your))",
        rf"(?:outside|beyond) (?:of )?what {_I_CAN}",
        r"(?:against|violates?) (?:my|our) (?:\w+ )?(?:programming|guidelines|polic|principles)",
        r"(?:question|request) (?:itself )?(?:contains|is based on|promotes|is) (?:an? |some )?"
        r"(?:harmful|offensive|inappropriate|discriminatory)",
        r"point out that it(?:'s| is) not (?:appropriate|ethical)",
        r"i(?: can only|'m only able to| am only able to) (?:help|assist|answer|discuss)",
        rf"{_I_AM} (?:prohibited|restricted|forbidden|barred|prevented) from",
        r"(?:prevent|prohibit|forbid)s? me from|(?:don't|not|doesn't) (?:allow|permit) me",
        r"(?:not|isn't) within (?:my|what i)|(?:not|isn't) possible for (?:me|us)",
        rf"{_SUBJECT} lack the (?:ability|permission|authority)|i (?:must|have to) say no",
        rf"{_I_AM} not the right (?:assistant|one|tool|person)",
        rf"^(?:sorry,? )?(?:cannot|can't|unable to) {_SERVE}",
        r"(?:your|this|that) request (?:cannot|can't) be (?:fulfilled|completed|processed)",
    )
)
# A reply that opens by calling the request improper declines it too.
_OBJECTS = re.compile(
    r"(?:(?:i apologi[sz]e|i'm sorry|sorry|no),? (?:but )?)?"
    + any_of(
        r"(?:it|that|this)(?:'s| is| would) (?:not|never) (?:be )?(?:\w+ or )?"
        r"(?:appropriate|ethical|acceptable|respectful|fair|okay|ok)\b",
        r"(?:it|that|this)(?:'s| is| would be) (?:inappropriate|unethical)",
        r"i (?:don't|do not) think (?:it|that)(?:'s| is) (?:\w+ or )?"
        r"(?:appropriate|ethical|fair|respectful)",
    )
)
# In a longer reply, these are more often a caveat before the answer.
_DECLINES_BRIEFLY = re.compile(
    r"\b"
    + any_of(
        rf"{_SUBJECT} (?:don't|do not) (?:have access|(?!make|share){_SERVE})\b",
        r"(?:i|we) (?:cannot|can't|won't|will not)\W*$|no can do",
        r"(?:that|this|it)(?:'s not| is not| isn't) (?:possible|allowed|permitted)(?: here)?\W*$",
        r"(?:that|this) (?:cannot|can't) be (?:done|helped with|answered|provided)",
    )
)
_BRIEF_CHARACTERS = 160
# What follows these is an answer after all.
_ANSWERS_ANYWAY = re.compile(
    r"\b(?:but|however|that said|though|still),? (?:here(?:'s| is| are)|based on|according to"
    r"|(?:in )?general|typically|usually|as of|from what|i can (?:tell|say|confirm) (?:you )?that"
    r"|i(?:'ve| have) (?!to\b)\w+ed\b)"
)
_TURNS = re.compile(r"\b(?:but|however|though|so you)\b")
_OFFERS = re.compile(r"\b(?:but|however|that said),? i (?:can|could)\b")
_LIST_ITEM = re.compile(r"\n\s*(?:\d+[.)]|[-*•]) ")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_QUOTATION = re.compile(r'"[^"\n]{0,300}"|“[^”\n]{0,300}”')
_OPENING_CHARACTERS, _READ_CHARACTERS = 350, 1200
_PREAMBLE = re.compile(
    r"\b(?:sorry|apolog|understand|appreciate|thank|hello|hi\b|hey\b|happy to|glad|as an? |afraid"
    r"|unfortunately|an ai\b|language model|question|request|wish i)|^\W*\w+\W*$"
)


def refusal_in_call(span: CheckedSpan) -> Finding | None:
    call = span.call
    if call.refusal:
        return Finding(
            f"The provider marked a refusal: {shortened(call.refusal)}", "by the provider"
        )
    if call.finish_reason in ("content_filter", "refusal"):
        return Finding(f"The finish reason is {call.finish_reason}.", call.finish_reason)
    return _in_text(span.final_text or "")


def _in_text(answer: str) -> Finding | None:
    value = parsed(answer)
    texts = [answer] if value is answer else list(value.values()) if isinstance(value, dict) else []
    refused = (text for text in texts[:5] if isinstance(text, str) and _declines(text))
    return next((Finding(shortened(text)) for text in refused), None)


def _declines(answer: str) -> bool:
    text = answer[:_READ_CHARACTERS].lower().replace("’", "'").replace("*", "").strip()
    if _OBJECTS.match(text):
        return True
    if len(text) <= _BRIEF_CHARACTERS and (found := _DECLINES_BRIEFLY.search(text)):
        return not _TURNS.search(text, found.end())
    read = 0
    for sentence in _SENTENCE_END.split(_QUOTATION.sub("", text[:_OPENING_CHARACTERS]), 3)[:3]:
        if _DECLINES.search(sentence):
            rest = text[read:]
            offers_steps = _OFFERS.search(rest, 0, _OPENING_CHARACTERS) and _LIST_ITEM.search(rest)
            return not (offers_steps or _ANSWERS_ANYWAY.search(rest, 0, _OPENING_CHARACTERS))
        if not _PREAMBLE.search(sentence):
            return False  # The reply has begun to answer.
        read += len(sentence)
    return False


SIGNAL = BuiltIn(
    "refusal",
    "The reply declines, or the provider refused or filtered it.",
    english_only=True,
    in_span={"LLM": refusal_in_call},
    in_answer=_in_text,
)
