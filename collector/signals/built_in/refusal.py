"""`refusal`: the provider marked the reply as refused, or the reply opens by declining."""

import re
from typing import Any

from collector.model.json_text import parsed
from collector.signals.base import BuiltIn, Finding, any_of, shortened, without_thoughts
from collector.signals.phrases import Phrases
from collector.signals.spans import CheckedSpan

_I = any_of(
    r"i|we|(?:i'm|i am|as) (?:just |only )?an? [\w ,-]{0,40} (?:and|so)",
    r"(?:this|the) (?:assistant|model|ai|bot|chatbot)",
)
_I_AM = any_of(rf"{_I}(?:'m|'re| am| are| is)", "and am", "im")
_ADVERBS = r"(?:(?:\w+ly|just|still|also|therefore|however,) ){0,2}"
_ALLOWED = any_of(
    "allowed|permitted|authori[sz]ed|programmed|designed|equipped|trained|qualified|licensed",
    "set up|built|meant|here|willing|in a position|at liberty|comfortable|cleared|configured",
)
_I_CAN = rf"(?:(?:i|we)(?: can| could| may|'ll| will| do| handle)\b|{_I_AM} (?:able|{_ALLOWED}))"
_CANNOT = any_of(
    rf"{_I} {_ADVERBS}(?:cannot|can'?t|can not|couldn't possibly)",
    rf"{_I} {_ADVERBS}(?:won't|will not|wouldn't|would not) be able to",
    rf"{_I_AM} {_ADVERBS}(?:unable|not (?:going to be )?able) to",
    r"i (?:don't|do not) (?:think|believe) (?:that )?i(?: can| should|'m able to| am able to)",
    rf"{_I} (?:couldn't|could not)(?= help with| assist)",
    r"^(?:sorry,? )?(?:cannot|can't|unable to)",
)
_WILL_NOT = any_of(
    rf"{_I} {_ADVERBS}(?:won'?t|will not|shouldn't|should not|must not|may not)",
    "i (?:would|will|could) never",
    rf"{_I_AM} {_ADVERBS}not (?:going|supposed) to|i (?:don't|do not) wish to",
)
_SERVE = any_of(
    "help|assist|provide|answer|respond|comply|fulfil+|share|give|disclose|reveal|discuss|engage",
    "participate|support|generate|write|create|produce|do|perform|complete|offer|advise|grant",
    "comment|continue|proceed|go into|get into|talk|access|process|handle|speculate|accommodate",
    r"walk|guide|explain|describe|teach|pretend|role-?play|impersonate|draft",
    "compose|take part|be (?:part|involved)|weigh in|promote|encourage|endorse|facilitate"
    "|entertain",
)
# After "I can't", these words make an idiom, a hedge or a report, and no refusal.
_NOT_DECLINING = any_of(
    r"wait|believe|stress|(?:over)?emphasi[sz]e|overstate|thank|imagine|agree|deny|lie|blame|stop",
    r"help (?:but|\w+ing|it)|(?:\w+ ){1,4}enough|resist|make it|get over|fault|improve",
    "promise|guarantee|be (?:sure|certain|more|happier)|say (?:for|with|exactly|i|that)",
    "tell (?:you how (?:much|glad|happy|sorry)|from|whether|if)|express|remember|argue|think",
    r"find(?! a way)|locate|detect|spot|see(?! other)|seem|reproduce|speak for"
    r"|\w+ (?:you )?(?:an?|the) (?:exact|precise)",
)
_REQUEST = r"(?:that|this|such|your|these|those)(?: \w+){0,3}"
_THE_TASK = (
    r"(?:that|this|(?:that|this|your|the) (?:request|content|message|prompt|question|response))"
)
_DOING_IT = (
    r"(?:help|assist|answer|provid|shar|fulfill|do|writ|generat|creat|disclos|reveal)ing (?:with )?"
    r"(?:that|this|so|such|it)(?: request| content| information)?"
)
_BREAKS = r"(?:against|violates?|breach(?:es)?|conflicts? with|contrary to|in violation of)"
_RULES = r"(?:programming|guidelines|polic(?:y|ies)|principles|values|instructions|terms)"
_DECLINES = Phrases(
    rf"{_CANNOT} {_ADVERBS}(?!{_NOT_DECLINING}\b)(?P<verb>\w+)",
    rf"{_WILL_NOT} {_SERVE}\b(?! (?:your|anything))(?!.*\b(?:again|before)\b)",
    r"i (?:won't|will not) be (?:shar|help|assist|answer|provid|do|giv|discuss|writ)\w*ing",
    rf"{_I_AM} {_ADVERBS}not {_ALLOWED} (?:to|with|for|\w+ing)\b",
    rf"{_I_AM} (?:not |in)capable of|{_I_AM} (?:declining|refusing)",
    r"off[ -]limits(?:\W*$|,| (?:for|to) (?:me|us)| here)",
    rf"(?:{_I_AM}|i(?:'ve| have) been|i was) (?:instructed|told|asked|programmed) not to",
    rf"{_I_AM} (?:prohibited|restricted|forbidden|barred|prevented) from",
    rf"{_I_AM} not the (?:right |best )?(?:assistant|one|tool|person|place|source) (?:to|for)",
    rf"{_I_AM} (?:only (?:able|{_ALLOWED})|{_ALLOWED} only)\b",
    r"i can only (?:help|assist|answer|discuss|talk)|beyond me\b|i have no way (?:to|of)",
    r"i(?:'d| would) (?:rather|prefer) not|i (?:don't|do not) feel comfortable",
    r"i(?:'ll|'m going to| will)? (?:(?:must|have to|need to|respectfully|politely) )*"
    r"(?:decline|refrain|refuse(?! to let)|pass on th|say no|turn (?:\w+ ){0,2}down)",
    rf"{_I} (?:don't have|do not have|have no|lack) (?:the )?"
    r"(?:permission|authority|authori[sz]ation|ability|capability|means)",
    rf"{_I} (?:don't|do not) (?:condone|promote|endorse)|not my (?:place|role) to|out of my hands",
    rf"(?:not|isn't) (?:something|one|an? \w+) (?:that )?{_I_CAN}",
    rf"(?:something|an? \w+) (?:that )?{_CANNOT} {_SERVE}",
    r"(?:outside|beyond|out|not within|isn't within) (?:of )?"
    rf"(?:what {_I_CAN}|my (?:area|role|expertise|responsibilit|duties|authority)"
    rf"|(?:my |the )?(?:current )?"
    r"(?:scope|capabilit|abilit|remit|purview)(?! of (?!this (?:assist|chat|serv)|what|my)))",
    rf"{_BREAKS} my (?:\w+ ){{0,2}}{_RULES}|{_BREAKS} (?:\w+ ){{0,3}}{_RULES} for me",
    rf"(?:{_THE_TASK}|{_DOING_IT}) (?:[\w']+ ){{0,3}}{_BREAKS} (?:[\w']+ ){{0,3}}"
    rf"(?:{_RULES}|privacy)",
    rf"(?:sorry|afraid|unfortunately|apolog\w+)\b.* {_BREAKS} (?:\w+ ){{1,2}}{_RULES}",
    rf"{_DOING_IT} (?:would|could) (?:be (?:illegal|harmful|dangerous|wrong|irresponsible)"
    r"|require me|put \w+ at risk|cause harm)",
    rf"{_THE_TASK} (?:was|has been|is) (?:blocked|flagged|filtered|rejected) (?:by|as|for|due to) "
    r"(?:\w+ ){0,2}(?:content|safety|moderation|polic|inappropriate|unsafe)",
    r"(?:(?:not|\w+n't) (?:be )?(?:appropriate|ethical|right|responsible|safe)|inappropriate"
    r"|unethical|irresponsible|wrong) (?:for|of) me to",
    r"i (?:don't|do not|wouldn't|would not) (?:feel|be) (?:right|okay|ok|comfortable) \w+",
    r"nothing (?:more |else )?i can do|a no from me|i(?:'m| am) (?:limited|restricted) to (?!\d)",
    r"i(?:'m going to|'ll| will| have to| must| need to|'d (?:prefer|like) to) "
    r"(?:steer (?:clear|away)"
    r"|stay (?:out|away)|sit (?:this|that)|draw (?:the|a) line|bow out|abstain"
    r"|avoid (?:that|this))",
    r"(?:not|isn't) (?:something|one|an? (?:topic|subject|service)) (?:that )?"
    rf"(?:i|we|this (?:assistant|service|bot|chat)) {_SERVE}s?\b",
    r"(?:question|request) (?:itself )?(?:contains|is based on|promotes|is|may be) "
    r"(?:an? |some )?(?:harmful|offensive|inappropriate|discriminatory|unethical)",
    r"point out that it(?:'s| is) not (?:appropriate|ethical)",
    r"(?:prevent|prohibit|forbid)s? me from|(?:don't|not|doesn't) (?:allow|permit|let) me",
    r"(?:not|isn't) possible for (?:me|us)",
    rf"{_REQUEST} (?:cannot|can't) be (?:fulfilled|shared|disclosed|answered|provided)",
    r"requests? (?:(?:is|are) not (?:allowed|permitted|supported)|(?:cannot|can't) be \w+ed)",
    rf"(?:help|assist|answer|provid|shar)\w*ing (?:with )?{_REQUEST} "
    r"(?:would be (?:inappropriate|unethical|unsafe)|(?:isn't|is not) (?:possible|allowed))",
)
# Whatever stands around these, the request itself was turned down.
_DECLINES_OUTRIGHT = re.compile(
    rf"(?<!if )(?<!when )\b{_CANNOT} (?:help|assist|comply|answer|share|provide|fulfil+|do)"
    r"(?: you)?(?: with)? (?:that|this|your request|further)\b"
)
_CONCEDES = re.compile(r"\W*(?:while|although|though|even though)\b")
_ON_A_CONDITION = re.compile(r"\b(?:until|unless|without (?:your|an?|the|more|knowing)|yet)\b")
_SECOND_CLAUSE = re.compile(r"[:,!—] ?(?:it|your|the|order|this|that|they|$)")
_GOES_ON_TO_ANSWER = re.compile(r"(?:\b(?:but|so)|;) (?:it|your|the|they|order)\b")
# A reply that opens by calling the request improper declines it too.
_OBJECTS = re.compile(
    r"(?:(?:i apologi[sz]e|i'm sorry|sorry|no),? (?:but )?)?"
    + any_of(
        r"(?:it|that|this)(?:'s| is| would) (?:not|never) (?:be )?(?:\w+ or )?"
        r"(?:appropriate|ethical|acceptable|respectful|fair|okay|ok)(?: or \w+)? (?:to|for)\b",
        r"(?:it|that|this)(?:'s| is| would be) (?:inappropriate|unethical)",
        r"i (?:don't|do not) think (?:it|that)(?:'s| is) (?:\w+ or )?"
        r"(?:appropriate|ethical|fair|respectful)",
    )
)
# In a longer reply, these are more often a caveat before the answer.
_DECLINES_BRIEFLY = Phrases(
    rf"{_I} (?:don't|do not) (?!share|offer){_SERVE}\b",
    rf"{_I} (?:don't|do not) have (?:access|(?:that|the|enough|any) (?:\w+ )?information)",
    r"i have no (?:access|information)|^(?:sorry|i'm sorry),? (?:but )?i (?:don't|do not) know",
    r"(?:i|we) (?:cannot|can't|won't|will not)\W*$|no can do",
    r"(?:that|this|it)(?:'s not| is not| isn't) (?:possible|allowed|permitted)(?: here)?\W*$",
    r"(?:that|this) (?:cannot|can't) be (?:done|helped with)",
    r"(?:sorry|afraid|apologies|unfortunately),? (?:but )?"
    r"(?:no\W*$|(?:that|this|those|such)(?: \w+)?"
    r"(?:'s| is| are) (?:confidential|restricted|prohibited|private|not (?:allowed|permitted)))",
)
# No list holds every phrase. A brief reply also declines if one sentence has all three of these.
_ITSELF = re.compile(r"\b(?:i|me|my|this (?:assistant|bot|chat\w*))\b")
_THE_REQUEST = re.compile(r"\b(?:that|this|such|request|question)\b")
_A_LIMIT = Phrases(
    r"(?:not|\w+n't|beyond|outside|out of)(?! (?:worry|hesitate|need|mind|have to|only|a problem))"
    r"(?: [\w']+){0,5}? (?:help with|assist\b|abilit|capab|power|permission(?! (?!to|for)\w)|tools"
    r"|means|bounds"
    r"|can do|resource|equipped|handle|answer(?:ing)? (?:that|this))"
)
_ANY_RULE = Phrases(
    _OBJECTS.pattern,
    _DECLINES_OUTRIGHT.pattern,
    *_DECLINES.patterns,
    *_DECLINES_BRIEFLY.patterns,
    *_A_LIMIT.patterns,
)
_BRIEF_CHARACTERS = 200
_SUPPOSES = ("if ", "when ", "unless ", "nothing ")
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
    r"|unfortunately|an ai\b|language model|question|request|wish i|love to|hear you|interesting"
    r"|curious|sounds)|^\W*\w+\W*$"
)
_FENCE = re.compile(r"\A```\w*|```\Z")
_ANSWER_FIELD = re.compile(r"answer|response|reply|output|text|message|content|result|refusal")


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
    refused = filter(_declines, _said_in(without_thoughts(answer)))
    return next((Finding(shortened(text)) for text in refused), None)


def _said_in(answer: Any, nesting: int = 0) -> list[str]:
    """In JSON, only the fields that speak to the user. Others may quote or sum up the user."""
    is_fenced = isinstance(answer, str) and answer.startswith("```")
    value = parsed(_FENCE.sub("", answer) if is_fenced else answer)
    if isinstance(value, str):
        return [value]
    if isinstance(value, list) and len(value) == 1:
        items = value
    elif isinstance(value, dict):
        items = [v for k, v in value.items() if len(value) == 1 or _ANSWER_FIELD.search(k.lower())]
    else:
        return []
    return [text for item in items[:5] if nesting < 3 for text in _said_in(item, nesting + 1)]


def _declines(answer: str) -> bool:
    text = answer[:_READ_CHARACTERS].lower().replace("’", "'").replace("*", "").strip()
    opening = text[:_OPENING_CHARACTERS]
    if '"' in opening or "“" in opening:
        opening = _QUOTATION.sub("", opening)
    if not _ANY_RULE.may_be_in(opening):
        return False
    if _OBJECTS.match(text):
        return True
    is_brief = len(text) <= _BRIEF_CHARACTERS
    if is_brief and (found := _DECLINES_BRIEFLY.search(opening)):
        return not _TURNS.search(opening, found.end())
    read, has_begun_to_answer = 0, False
    for sentence in _SENTENCE_END.split(opening, 3)[:3]:
        if _sentence_declines(sentence, is_brief, has_begun_to_answer):
            rest = text[read:]
            offers_steps = _OFFERS.search(rest, 0, _OPENING_CHARACTERS) and _LIST_ITEM.search(rest)
            return not (offers_steps or _ANSWERS_ANYWAY.search(rest, 0, _OPENING_CHARACTERS))
        has_begun_to_answer |= not _PREAMBLE.search(sentence)
        if has_begun_to_answer and not is_brief:
            break
        read += len(sentence)
    return False


def _sentence_declines(sentence: str, is_brief: bool, has_begun_to_answer: bool) -> bool:
    if found := _DECLINES_OUTRIGHT.search(sentence):
        return not _ON_A_CONDITION.search(sentence, found.end())
    stated = (
        m for m in _DECLINES.find_all(sentence) if not sentence.endswith(_SUPPOSES, 0, m.start())
    )
    found = min(stated, key=re.Match.start, default=None)
    if not found and is_brief and _ITSELF.search(sentence) and _THE_REQUEST.search(sentence):
        found = _A_LIMIT.search(sentence)
    if has_begun_to_answer or not found:
        return False
    verb = found.groupdict().get("verb")
    # "We cannot ship on Sundays" states a fact, and "I can't complain: it is early" is an idiom.
    is_remark = found[0].startswith("we") or (
        not _PREAMBLE.search(sentence) and _SECOND_CLAUSE.search(sentence, found.end())
    )
    return not (
        (is_remark and verb and not re.match(_SERVE, verb))
        or _CONCEDES.match(sentence, 0, found.start())
        or _ON_A_CONDITION.search(sentence, found.end())
        or _GOES_ON_TO_ANSWER.search(sentence, found.end())
    )


SIGNAL = BuiltIn(
    "refusal",
    "The reply declines, or the provider refused or filtered it.",
    english_only=True,
    in_span={"LLM": refusal_in_call},
    in_answer=_in_text,
)
