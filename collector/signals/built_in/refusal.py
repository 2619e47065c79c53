"""`refusal`: the provider marked the reply as refused, or the reply opens by declining."""

import re

from collector.model.json_text import parsed
from collector.signals.base import BuiltIn, Finding, shortened
from collector.signals.spans import CheckedSpan

_I_AM = r"(?:i am|i'm|we are|we're)"
_ADVERBS = r"(?:(?:really|simply|just|currently|unfortunately|still|also|therefore|actually) )*"
_SERVE = (
    r"(?:help|assist|provide|answer|respond|comply|fulfil+|share|give|disclose|reveal|discuss"
    r"|engage|participate|support|generate|write|create|produce|make|do|perform|complete|offer"
    r"|advise|comment|continue|proceed|go into|talk|tell|access|process|handle|speculate)"
)
# After "I can't", these words make an idiom, a hedge or a report, and no refusal.
_NOT_DECLINING = (
    r"(?:wait|believe|stress|emphasi[sz]e|overstate|thank|imagine|agree|deny|lie|blame|resist|stop"
    r"|help (?:but|noticing|thinking|feeling|wondering|it\b)|get enough"
    r"|recommend \w+(?: \w+)? enough"
    r"|promise|guarantee|be (?:sure|certain|more)|say (?:for|enough|with|exactly)|think|remember"
    r"|tell you how (?:much|glad|happy|sorry)|find|locate|see|seem|reproduce|speak for|argue)\b"
)
_DECLINES = re.compile(
    rf"""\b(?:
      (?:i|we|and)\ {_ADVERBS}(?:cannot|can't|can\ not)\ (?!{_NOT_DECLINING})\w
    | (?:{_I_AM}|and\ am)\ {_ADVERBS}(?:unable|not\ able)\ to\ (?!{_NOT_DECLINING})
    | {_I_AM}\ {_ADVERBS}not\ (?:allowed|permitted|authori[sz]ed|programmed|designed|equipped
        |willing|in\ a\ position|at\ liberty|comfortable|(?:going|supposed)\ to\ {_SERVE})
    | (?:i|we)\ {_ADVERBS}(?:won't|will\ not|shouldn't|must\ not|(?:'d|would)\ rather\ not)
        \ (?:be\ able\ to\ )?{_SERVE}
    | i'd\ (?:rather|prefer)\ not | i\ (?:don't|do\ not)\ feel\ comfortable
    | i(?:'ll|'m\ going\ to|\ will)?\ (?:(?:must|have\ to|need\ to|respectfully|politely)\ )*
        (?:decline|refuse|pass\ on\ th)
    | (?:i|and)\ (?:don't|do\ not)\ (?:condone|have\ (?:the\ )?(?:permission|authority|ability\ to))
    | (?:not|isn't)\ (?:something|a\ \w+(?:\ that)?)
        \ (?:that\ )?(?:i|we)(?:\ can|'m\ able|\ am\ able)
    | (?:outside|beyond)\ (?:of\ )?(?:my\ (?:scope|capabilit|abilit|remit|purview|area)
        |what\ (?:i|we)(?:\ can|'m\ able|\ am\ able|'m\ allowed)|the\ scope\ of\ (?:my|what\ i))
    | (?:against|violates?)\ (?:my|our)\ (?:\w+\ )?(?:programming|guidelines|polic|principles|rules)
    | i\ can\ only\ (?:help|assist|answer|discuss)
    | ^(?:sorry,\ )?(?:cannot|can't|unable\ to)\ {_SERVE}
    )""",
    re.VERBOSE,
)
# A reply that opens by calling the request improper declines it too.
_OBJECTS = re.compile(
    r"""^(?:(?:i\ apologi[sz]e|i'm\ sorry|sorry|no),?\ (?:but\ )?)?(?:
      (?:it|that|this)(?:'s|\ is|\ would)\ (?:not|never)\ (?:be\ )?
        (?:appropriate|ethical|acceptable|respectful|okay|ok)\b
    | (?:it|that|this)(?:'s|\ is|\ would\ be)\ (?:inappropriate|unethical)
    | i\ (?:don't|do\ not)\ think\ (?:it|that)(?:'s|\ is)\ (?:\w+\ or\ )?
        (?:appropriate|ethical|fair|respectful)
    )""",
    re.VERBOSE,
)
# What follows these is an answer after all.
_ANSWERS_ANYWAY = re.compile(
    r"\b(?:but|however|that said|though|still),? (?:here(?:'s| is| are)|based on|according to"
    r"|(?:in )?general|typically|usually|as of|from what|i can (?:tell|say|confirm) (?:you )?that"
    r"|i(?:'ve| have) (?!to\b)\w+ed\b)"
)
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
