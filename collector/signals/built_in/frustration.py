"""`frustration`: the user shows that they have had enough of the assistant."""

import re

from collector.signals.base import BuiltIn, Finding, Verdicts, on_turn, shortened
from collector.signals.traces import Trace

_YOU_ARE = r"(?:you(?:'re|\ are|r)?|u\ r)"
_VERY = r"(?:(?:so|really|very|absolutely|completely|totally|utterly|just|getting|beyond|such)\ )*"
_HUMAN = r"(?:an?\ |the\ |your\ )?(?:(?:real|actual|live)\ )?(?:human|person|manager|supervisor)"
_USELESS = (
    r"(?:useless|worthless|pointless|hopeless|stupid|dumb|idiot\w*|incompetent|pathetic|terrible"
    r"|awful|horrible|garbage|rubbish|trash|unhelpful|clueless|worst)"
)
# These are about the conversation, and count in any turn.
_AT_THE_ASSISTANT = re.compile(
    rf"""\b(?:
      {_USELESS}\ (?:\w+\ )?
        (?:bot|chatbot|assistant|ai|robot|machine|answers?|repl(?:y|ies)|support)\b
    | (?:{_YOU_ARE}|(?:this|the|your)\ (?:bot|chatbot|assistant|ai|chat|answer|thing)\ is)
        \ {_VERY}(?:an?\ )?(?:{_USELESS}|no\ help|not\ help\w*|joke|wasting)
    | (?:this|that)(?:'s|\ is|\ was)\ {_VERY}(?:an?\ )?
        (?:ridiculous|absurd|unacceptable|outrageous|infuriating|useless|pointless|hopeless|joke
        |nonsense|bullshit|going\ nowhere|no\ help|unhelpful|not\ helping|waste)\b
    | {_YOU_ARE}\ (?:still\ |clearly\ |just\ )?(?:not|aren't|don't|do\ not|never|didn't|haven't)
        \ (?:even\ )?(?:listen|understand|get\ it|getting\ it|read(?:ing)?\ (?:my|what)|answer
        |helping)
    | (?:are|do|did|can)\ you\ even
    \ | why\ (?:can't|won't|don't)\ you\ (?:just|understand|listen|answer)
    | you\ keep\ (?:on\ )?(?:repeating|saying|asking|giving|ignoring|telling|getting)
    | stop\ (?:repeating|saying|asking|ignoring|wasting|apologi[sz]ing|giving\ me)
    | (?:not|isn't)\ what\ i(?:'m|\ am|\ was)?\ (?:ask|said)
    | (?:second|third|fourth|fifth|\w+teenth|\d+(?:nd|rd|th)|hundredth|last)\ time
        \ (?:now\ )?(?:that\ )?i(?:'m|\ am|'ve|\ have)?\ (?:had\ to\ )?
        (?:ask|tell|told|say|said|explain)
    | for\ the\ (?:third|fourth|fifth|last|hundredth|\w+teenth|\d+(?:rd|th))\ time\s*[,:!]
    | how\ many\ (?:more\ )?times\ (?:do|must|should|have)\ i\ (?:have\ to\ |need\ to\ )?
        (?:ask|tell|told|say|repeat|explain)
    | i(?:'ve|\ have)?\ (?:already|just)\ told\ you
    | i(?:'ve|\ have)?\ (?:told|asked)\ (?:you\ )?(?:this\ |that\ )?
        (?:already|twice|(?:\d+|three|four|five|several|many)\ times)
    | (?:get|give)\ me\ {_HUMAN}
    | (?:just|now)\ (?:let|put|connect|transfer)\ me\ (?:\w+\ ){{1,3}}{_HUMAN}
    | (?:real|actual)\ (?:human|person)\W*(?:now|!) | (?:human|agent)\ now\b
    | wast(?:e\ of|ing)\ (?:my\ )?time | thanks\ for\ nothing
    | (?:round|going)\ (?:around\ )?in\ circles
    | wtf | ffs | (?:fuck|screw)\ (?:you|this|off) | you\ suck | what\ the\ (?:hell|fuck)
    | are\ you\ (?:kidding|serious|stupid|dumb|deaf|broken) | what\ a\ joke
    | ^\W*{_VERY}(?:useless|ridiculous|unacceptable|pathetic|unbelievable|ugh+|argh+)\b(?!\ \w)
    )""",
    re.VERBOSE,
)
# These count only after an answer, and unless they name another cause, such as a late parcel.
_FEELING = re.compile(
    rf"""\b(?:
      i(?:'m|\ am)\ (?:feeling\ |quite\ |starting\ to\ get\ )*{_VERY}
        (?:frustrated|annoyed|angry|furious|irritated|fed\ up|sick\ of\ th
        |losing\ (?:my\ )?patience)
    | (?:this|that|it)(?:'s|\ is)\ {_VERY}(?:frustrating|annoying|maddening|irritating)
    | (?:so|how)\ (?:frustrating|annoying) | i\ give\ up | forget\ it | i(?:'ve|\ have)\ had\ enough
    | (?:that|this)\ (?:doesn't|didn't|does\ not|did\ not)\ (?:help|answer)
    | (?:that|this)(?:'s\ not|\ is\ not|\ isn't|\ wasn't)\ (?:at\ all\ |very\ )?helpful
    | i\ (?:want|need|demand)\ (?:to\ (?:talk|speak)\ (?:to|with)\ )?
        an?\ (?:real|actual)\ (?:human|person)
    )(?!(?:\ right\ now)?\ (?:because|about|that|by\ (?:the|my)|with\ (?:the|my)|when)\b)""",
    re.VERBOSE,
)
_QUOTATION = re.compile(r'"[^"]{0,500}"|“[^”]{0,500}”|```.*?```', re.DOTALL)
_LONGEST_MESSAGE = 1000
"""A longer one is a document or a prompt template, whose words need not be the user's."""


def _find(trace: Trace) -> Verdicts:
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
