"""`frustration`: the user shows that they have had enough of the assistant."""

import re

from collector.signals.base import BuiltIn, Finding, Verdicts, any_of, on_turn, shortened
from collector.signals.traces import TraceOutline

_YOU_ARE = r"(?:you(?:'re| are|r)?|u r)"
_VERY = r"(?:(?:so|really|very|(?:absolute|complete|total|utter|extreme)(?:ly)?|just|getting) )*"
_HUMAN = r"(?:an? |the |your )?(?:(?:real|actual|live) )?(?:human|person|manager|supervisor|agent)"
_BOT = "(?:bot|chatbot|assistant|ai|robot|chat|answers?|repl(?:y|ies)|support|help|service)"
_USELESS = any_of(
    r"useless|worthless|pointless|hopeless|stupid|dumb|idiot\w*|incompetent|pathetic|terrible",
    "awful|horrible|garbage|rubbish|trash|unhelpful|clueless|worst",
)
_UNBEARABLE = any_of(
    "ridiculous|absurd|unacceptable|outrageous|infuriating|useless|pointless|hopeless|joke|waste",
    "nonsense|bullshit|going nowhere|no help|unhelpful|not helping|pathetic|unbelievable",
)
_MANY_TIMES = r"(?:third|fourth|fifth|\w+teenth|hundredth|\d+(?:rd|th))"
_SAY = "(?:ask|tell|told|say|said|explain|repeat)"
_START = r"(?:^|(?<=[.!?,] ))(?:please |just |oh )*"
# These are about the conversation, and count in any turn.
_AT_THE_ASSISTANT = re.compile(
    r"\b"
    + any_of(
        rf"{_USELESS} (?:\w+ )?{_BOT}\b",
        rf"(?:{_YOU_ARE}|(?:this|the|your) {_BOT} (?:is|are)) {_VERY}(?:an? |the )?"
        rf"(?:{_USELESS}|no help|not help\w*|joke|wasting)",
        rf"(?:this|that)(?:'s| is| was) {_VERY}(?:an? )?{_UNBEARABLE}\b"
        r"(?! (?:value|price|deal|my|that|about))",
        rf"{_START}{_VERY}(?:{_UNBEARABLE}|ugh+|argh+)\b(?! \w)(?<!joke)(?<!waste)",
        rf"{_YOU_ARE} (?:still |clearly |just )?(?:not|aren't|don't|do not|never|didn't|haven't) "
        r"(?:even )?(?:listen|understand|get(?:ting)? it|read(?:ing)? (?:my|what)|answer|helping)",
        r"(?:are|do|did|can) you even |why (?:can't|won't|don't) you (?:just|understand|listen)",
        r"you keep (?:on )?(?:repeating|saying|asking|giving|ignoring|telling|getting)",
        rf"{_START}stop (?:repeating|saying|asking|ignoring|wasting|apologi[sz]ing|giving me)",
        r"(?:not|isn't) what i(?:'m| am| was)? (?:ask|said)",
        rf"(?:second|is the last|{_MANY_TIMES}) time (?:now )?(?:that )?i(?:'m| am|'ve| have)? "
        rf"(?:had to )?{_SAY}",
        rf"{_MANY_TIMES} time asking|for the (?:last|{_MANY_TIMES}) time\s*[,:!]",
        rf"how many (?:more )?times (?:do|must|should|have) i (?:have to |need to )?{_SAY}",
        r"i(?:'ve| have)? (?:already|just) told you",
        r"i(?:'ve| have) been asking (?:you )?for \w+ min",
        r"i(?:'ve| have)? (?:already )?(?:told|asked) (?:you )?(?:this |that )?"
        r"(?:already|twice|(?:\d+|three|four|five|several|many) times)",
        rf"(?:get|give) me {_HUMAN}|just (?:let|put|connect|transfer) me (?:\w+ ){{1,3}}{_HUMAN}",
        r"(?:real|actual) (?:human|person)\W*(?:now|!)|(?:human|agent)\W+now!|human\W*!!",
        r"wast(?:e of|ing) (?:my )?time|thanks for nothing|(?:round|going) (?:around )?in circles",
        r"ffs\b|(?:fuck|screw) (?:you|this|off)|you suck|what a joke",
        rf"i(?: hate|(?:'m| am) (?:so )?done with) (?:you\b|(?:this|your) {_BOT})",
        r"what part of .{1,40} (?:don't|do) you (?:not )?(?:understand|get)",
        r"i (?:have to )?(?:keep )?repeat(?:ing)? myself|i keep (?:asking|telling)(?! my)",
        r"are you (?:kidding|stupid|dumb|deaf|broken)",
    )
)
# These count only after an answer, and unless they name another cause, such as a late parcel.
_FEELING = re.compile(
    r"\b"
    + any_of(
        rf"i(?:'m| am) (?:feeling |quite |starting to get )*{_VERY}"
        r"(?:frustrated|annoyed|angry|furious|irritated|fed up|losing (?:my )?patience)",
        rf"i(?:'m| am) {_VERY}(?:sick|tired|sick and tired) of (?:this|repeating|asking)",
        rf"(?:this|that|it)(?:'s| is) {_VERY}(?:frustrating|annoying|maddening|irritating)",
        r"(?:so|how) (?:frustrating|annoying)|i give up|i(?:'ve| have) had enough",
        rf"{_START}forget it|wtf|what the (?:hell|fuck)|are you serious",
        r"(?:that|this) (?:doesn't|didn't|does not|did not) (?:help|answer)",
        r"(?:that|this)(?:'s not| is not| isn't| wasn't) (?:at all |very )?helpful",
        rf"{_START}(?:not helpful|no help at all|enough\b(?! \w)|no,? no,? no)",
        rf"{_START}i said .{{1,40}}(?:!|, not )|seriously\?|what(?:'s| is) wrong with you",
        rf"{_START}{_VERY}{_USELESS}\b(?! \w)|(?:that|this) makes no sense",
        r"(?:nobody|no one) (?:is |will )?(?:help|listen|answer)|why is this so (?:hard|difficult)",
        r"for (?:god|goodness|heaven|christ|pete)'?s?'? sake|bloody hell|damn it|dammit",
        r"you(?:'ve)? (?:already|just) said that|same thing you (?:just |already )?said",
        r"just answer (?:the|my|me)|(?:actually|even) read(?:ing)? (?:my|what i)",
        r"(?:human|person|manager|supervisor|agent|transfer me),? (?:right )?now\W*$",
        r"(?:human|person|manager|supervisor)\W*![!?]|not an answer\b",
        r"(?:that|this)(?:'s| is) (?:just |still |completely |totally )+wrong(?! of)",
        r"(?:wrong|same (?:answer|thing)) again|still (?:wrong|not (?:right|answering|an answer))",
        r"(?:want|need|demand|let me) (?:to )?(?:(?:talk|speak) (?:to|with) )?"
        r"an? (?:real|actual) (?:human|person)",
    )
    + r"(?!(?: right now)? (?:because|about|that|by (?:the|my)|with (?:the|my)|when)\b)"
)
_QUOTATION = re.compile(r'"[^"]{0,500}"|“[^”]{0,500}”|```.*?```', re.DOTALL)
_LONGEST_MESSAGE = 1000
"""A longer one is a document or a prompt template, whose words need not be the user's."""


def _find(trace: TraceOutline) -> Verdicts:
    question = trace.question
    if not question or trace.continues_turn or len(question) > _LONGEST_MESSAGE:
        return on_turn(trace, None)
    text = _QUOTATION.sub("", question.lower().replace("’", "'"))
    has_had_answer = trace.previous or trace.question_in_history
    if not (_AT_THE_ASSISTANT.search(text) or (has_had_answer and _FEELING.search(text))):
        return on_turn(trace, None)
    related = trace.previous.top if trace.previous else None
    return on_turn(trace, Finding(shortened(question), related=related))


SIGNAL = BuiltIn(
    "frustration",
    "The user shows annoyance with the assistant.",
    english_only=True,
    in_trace=_find,
)
