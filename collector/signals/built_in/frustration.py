"""`frustration`: the user shows that they have had enough of the assistant."""

import re

from collector.signals.base import BuiltIn, Finding, Verdicts, any_of, on_turn, shortened
from collector.signals.traces import TraceOutline

_YOU = r"(?:you|u)(?:'re| are|r| r|'ve| have)?"
_I_AM = r"(?:i'?m|i am|i feel)"
_VERY = r"(?:(?:\w+ly|so|such|very|just|beyond|getting|been|being|still|even|\w+ing|damn) ){0,3}"
_SO_VERY = rf"{_VERY}(?:an? |the )?(?:(?:absolute|complete|total|utter|real|very) )?"
_HUMAN = r"(?:an? |the |your )?(?:(?:real|actual|live) )?(?:human|person|manager|supervisor|agent)"
_BOT = "(?:bot|chatbot|assistant|ai|robot|chat|answers?|repl(?:y|ies)|responses?|conversation)"
_SERVICE = rf"(?:{_BOT}|support|help|service|experience|machine|thing|system|piece of \w+)"
_USELESS = any_of(
    r"useless|worthless|pointless|hopeless|stupid|dumb|idiot\w*|moron\w*|incompetent|pathetic",
    "terrible|awful|horrible|garbage|rubbish|trash|crap(?:py)?|unhelpful|clueless|worst|appalling",
    "disastrous|dreadful|abysmal|atrocious|lousy|shambles",
)
_UNBEARABLE = any_of(
    "ridiculous|absurd|unacceptable|outrageous|infuriating|useless|pointless|hopeless|pathetic",
    r"nonsense|bullshit|bs|(?:going|getting(?: me| us)?) nowhere|no (?:help|use)|unhelpful",
    "not helping|unbelievable|ludicrous|laughable|disgrace(?:ful)?",
)
_TIRING = r"(?:frustrating|annoying|maddening|irritating|exasperating|exhausting|painful|nightmare)"
_MANY_TIMES = r"(?:third|fourth|fifth|\w+teenth|hundredth|millionth|\d+(?:rd|th))"
_SAY = "(?:ask|tell|told|say|said|explain|repeat)"
_START = r"(?:^|(?<=[.!?,] ))(?:please |just |oh |omg |ok |okay )*"
_END = r"(?! \w)"


def _phrases(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?=\w){any_of(*patterns)}")


# These are about the conversation, and count in any turn.
_AT_THE_ASSISTANT = _phrases(
    rf"(?:{_USELESS}|damn|bloody|fucking) (?:\w+ )?{_BOT}\b",
    rf"(?:{_YOU}|(?:this|that|the|your) {_BOT} (?:is|are|was)) {_SO_VERY}"
    rf"(?:{_USELESS}|no (?:help|use)|not help\w*|joke|wast(?:ed?|ing)|broken|disaster|bad)\b",
    rf"(?:this|that)(?:'?s| is| was| has) {_SO_VERY}(?:{_UNBEARABLE}|joke|waste)\b"
    r"(?! (?:value|price|deal|gift|my|that|about))",
    rf"{_START}{_VERY}(?:{_UNBEARABLE}|ugh+|argh+|grr+)\b{_END}",
    rf"{_YOU} {_VERY}(?:not|aren't|don'?t|do not|never|didn'?t|did not|haven't) {_VERY}"
    r"(?:listen|understand(?! how)|get(?:ting)? it|read(?:ing)? (?:my|what)|answer(?! on| at)"
    r"|helping)",
    r"(?:are|do|did|can) you even (?!out)|why (?:can't|won't|don't) you (?:just|understand|listen)",
    r"you (?:just )?keep (?:on )?(?:repeat|say|ask|giv|ignor|tell|gett|miss|dodg|avoid)\w*ing",
    rf"{_YOU} {_VERY}(?:ignoring|no (?:idea|clue) what)|point of you\b|do anything right",
    rf"{_START}(?:stop|quit) (?:repeating|saying|asking|ignoring|wasting|apologi[sz]ing|giving me)",
    r"(?:not|isn't) what i(?:'m| am| was)? (?:ask|said)",
    rf"(?:second|is the last|{_MANY_TIMES}) time (?:now )?(?:that )?i(?:'m| am|'ve| have)? "
    rf"(?:had to )?{_SAY}",
    rf"{_MANY_TIMES} time asking|for the (?:last|{_MANY_TIMES}) time\s*[,:!.]",
    rf"how many (?:more )?times (?:do|must|should|have) i (?:have to |need to )?{_SAY}",
    r"i(?:'ve| have)? (?:literally )?(?:already|just) (?:told you"
    r"|(?:gave|given) (?:it to you|you (?:the|my|that|this)))",
    r"i(?:'ve| have) been (?:asking|going back and forth|trying to tell)(?: with)? (?:you"
    r"|for \w+ min)",
    rf"i(?:'ve| have)? (?:already )?{_SAY}\w* (?:you )?(?:this |that |it )?"
    r"(?:already|twice|(?:\d+|two|three|four|five|several|many|multiple) times)",
    rf"(?:get|give) me {_HUMAN}(?: now| please| already)?(?![\w']){_END}",
    rf"just (?:(?:let|put|connect|transfer) me (?:\w+ ){{1,3}}"
    rf"|(?:speak|talk) (?:to|with) ){_HUMAN}",
    r"(?:real|actual) (?:human|person)\W*(?:now|!)|(?:human|agent)\W+now!|human\W*!!",
    r"(?<!not a )wast(?:e of|ing) (?:my )?time|thanks for nothing|what a (?:joke|waste|mess)",
    r"(?:we|you|i|this)(?:'re|'m| are| am| is| keep)? (?:just )?(?:going (?:\w*round )?in circles"
    r"|getting nowhere)",
    r"ffs\b|(?:fuck|screw) (?:you|this|off)|(?:you|this) sucks?\b|shut up\b|piss(?:ing me|ed) off",
    rf"(?:i hate|{_I_AM} (?:so )?done with) (?:you\b|(?:this|your) {_BOT})",
    r"what part of .{1,40} (?:don't|do) you (?:not )?(?:understand|get)",
    r"(?:have to|keep) (?:keep )?repeat(?:ing)? myself|i keep (?:asking|telling)(?! my)",
    r"are you (?:kidding|joking|stupid|dumb|deaf|broken)|talking to a (?:brick )?wall",
)
# These count only after an answer, and unless they name another cause, such as a late parcel.
_FEELING = _phrases(
    rf"{_I_AM} (?:quite |starting to get |a bit )*{_VERY}(?:frustrated|annoyed|angry|furious"
    r"|irritated|fed up|livid|losing (?:my )?(?:patience|mind|it)|running out of patience)",
    rf"(?:sick|tired|disappointed|unhappy|had enough|enough) (?:of|with|in) (?:this\b{_END}|you\b"
    rf"|repeating|asking|(?:this|these|your|the(?! service)) (?:\w+ )?(?:{_BOT}|service))",
    rf"(?:this|that|it)(?:'?s| is| has) {_SO_VERY}{_TIRING}|(?:so|how|very) {_TIRING}{_END}",
    rf"(?:this|that)(?:'?s| is) {_SO_VERY}(?:{_USELESS}|insane|mess)\b{_END}",
    rf"{_USELESS} (?:customer )?{_SERVICE}\b(?! at| from)|{_START}{_VERY}{_USELESS}\b{_END}",
    r"(?:you|this)(?:'re| are| is) (?:driving|making) me (?:crazy|mad|nuts|insane|angry|up)",
    rf"i give up{_END}|i(?:'ve| have) had (?:enough|it)\b|{_START}{_I_AM} (?:so )?done\W*$",
    rf"{_START}(?:forget it|come on\b{_END}|not again|enough\b{_END}|no,? no,? no|stop!)",
    r"wtf|what the (?:hell|heck|fuck)|are you serious|seriously\?"
    r"|(?:got to|must) be (?:kidd|jok)ing",
    r"(?:that|this|it) (?:still )?(?:doesn't|didn't|does not|did not) (?:help|answer)",
    r"(?:that|this)(?:'s not| is not| isn't| wasn't) (?:at all |very )?helpful",
    rf"{_START}(?:not helpful|no help)\b(?! needed)|nothing to do with (?:my|what i)",
    rf"{_YOU} (?:obviously|clearly) (?:can't|cannot|don't|won't)|wrong with you",
    rf"{_START}i said .{{1,40}}(?:!|, not )|(?:that|this) makes no sense|is it (?:that|so) hard",
    r"(?:nobody|no one) (?:is |will )?(?:help|listen|answer)"
    r"|how (?:hard|difficult) (?:can it|is it\W*$)",
    r"why is (?:this|it) (?:so (?:hard|difficult|complicated)|taking so long\W*(?:[?!]{2}|just))",
    r"for (?:god|goodness|heaven|christ|pete)'?s?'? sake|bloody hell|damn it|dammit"
    r"|crying out loud",
    r"(?:you|i)(?:'ve)? (?:already|just) (?:said|explained|answered) (?:that|this|it)"
    r"|as i already said",
    rf"(?:have|need) to {_SAY} (?:\w+ ){{0,2}}again|same thing you (?:just |already )?said",
    r"just answer (?:the|my|me)|(?:actually|even) read(?:ing)? (?:my|what i)",
    rf"{_START}read (?:my|what i) \w+(?: again|!)|not an answer\b"
    rf"|(?:don't want|, not) (?:a|this) (?:ro)?bot",
    r"(?:human|person|manager|supervisor|agent|transfer me)[,.]? (?:right )?now\W*$",
    r"(?:human|person|manager|supervisor)\W*![!?]",
    r"(?:that|this)(?:'s| is) (?:just |still |completely |totally )+wrong(?! of)",
    r"(?:wrong|same (?:answer|thing)) again|still (?:wrong|not (?:right|answering|an answer))",
    r"same (?:wrong|canned|generic) |canned (?:answer|response|repl)",
    r"(?:want|need|demand|let me) (?:to )?(?:(?:talk|speak) (?:to|with) )?"
    r"an? (?:real|actual) (?:human|person)",
)
# No list holds every phrase, so a short message also counts by the cues that it has together.
_HEAT = re.compile(
    r"!!|\?!|!\?|\?{3}|[😡🤬😠😤🙄]|\b(?:NOT|NO|NOW|SO|NEVER|WHY|YOU|AGAIN|STILL|JUST|ALREADY|WRONG)\b"
    r"|(?i:\b(?:jesus|christ|omg|love of god"
    r"|damn\w*|hell|fuck\w*|shit\w*|crap|bloody|seriously)\b)"
)
_IMPATIENCE = _phrases(
    r"still (?:not?|nothing|waiting|\w+n't)\b|(?<!thanks )(?<!you )again\b|now\W*$|going on",
    r"forever|over and over|\w+ times|how much longer",
    r"just (?:tell|give|answer|do|fix|find|help|say)|hello\?",
)
_WANTS_A_PERSON = _phrases(
    r"human\b|real person|(?<!my )(?:manager|supervisor)|someone (?:who|else)"
)
_DISAPPROVAL = _phrases(
    rf"(?:{_USELESS}|{_UNBEARABLE}|{_TIRING}|wrong|impossible|mess|angry|annoyed)\b",
    r"(?:not|\w+n't|nothing) (?:\w+ )?(?:work|help|fix|answer|listen)|not what i",
    r"what kind of service|actually knows?",
)
# Disapproval of the assistant itself needs no second cue.
_BLAME = _phrases(
    rf"(?:you|your {_BOT}|this {_BOT})\b(?! (?:know|think|tell|help me))(?:'\w+)?(?: \w+){{0,2}} "
    rf"(?:{_USELESS}|impossible|no (?:good|sense|idea|clue)|never (?:get|listen|answer|help))\b",
    r"nothing (?:you(?:'ve)? \w+|helps|works)|(?:your|these) excuses|do your job|wits?'?s? end",
    r"why (?:can't|won't|don't|wont|cant) (?:you help|i get an?(?: \w+)? answer)|straight answer",
    r"(?:not (?:happy|satisfied|impressed)|dissatisfied|upset) with (?:this\b(?! (?!at)\w)|you)",
    rf"(?:load|pile|bunch) of {_USELESS}|again and again|(?:this|that)(?:'s| is) no good",
    r"taking forever|(?:some|any)one competent|not good enough|why do i (?:even )?bother",
    rf"how (?:bad|{_USELESS}) (?:this is|you are)|(?:this|that)(?:'s| is) getting (?:old|silly)",
)
_CUED_CHARACTERS = 200
_OTHER_CAUSE = re.compile(r"(?: right now)? (?:because|about|that|when|(?:by|with) (?:the|my))\b")
# These show that strong words are meant kindly, or belong to a text that the user wants written.
_NO_COMPLAINT = re.compile(
    r"\bso (?:fast|quick|good|happy|excited)\b|\b(?:love|perfect|yay|wow|great news)\b[^.?]*!"
    r"|\b(?:thanks|thank you)\b(?! for nothing| a lot)[^.?]{0,12}[!.]?\s*$|\bi found it\b"
    r"|\b(?:that's|that is|it's|you're) (?:amazing|awesome|fantastic|wonderful|the best)\W*$"
    r"|^(?:please |can you |could you )?(?:write|draft|translate|rewrite|summari[sz]e|classify)\b"
)
_QUOTATION = re.compile(r'"[^"]{0,500}"|“[^”]{0,500}”|```.*?```', re.DOTALL)
_LONGEST_MESSAGE = 1000
"""A longer one is a document or a prompt template, whose words need not be the user's."""


def _find(trace: TraceOutline) -> Verdicts:
    question, has_had_answer = trace.question, bool(trace.previous or trace.question_in_history)
    if not question or trace.continues_turn or not _shows_frustration(question, has_had_answer):
        return on_turn(trace, None)
    related = trace.previous.top if trace.previous else None
    return on_turn(trace, Finding(shortened(question), related=related))


def _shows_frustration(message: str, has_had_answer: bool) -> bool:
    if len(message) > _LONGEST_MESSAGE:
        return False
    said = _QUOTATION.sub("", message.replace("’", "'")).strip()
    text = said.lower()
    shows_it = _AT_THE_ASSISTANT.search(text) or (has_had_answer and _is_upset(said, text))
    return bool(shows_it) and not _NO_COMPLAINT.search(text)


def _is_upset(said: str, text: str) -> bool:
    if any(not _OTHER_CAUSE.match(text, feeling.end()) for feeling in _FEELING.finditer(text)):
        return True
    if len(text) > _CUED_CHARACTERS:
        return False
    wants_person, disapproves = _WANTS_A_PERSON.search(text), _DISAPPROVAL.search(text)
    # "It is still not working" alone is a report, and may be a calm one.
    is_heated = _HEAT.search(said) and (wants_person or disapproves or _IMPATIENCE.search(text))
    return bool(is_heated or (wants_person and disapproves) or _BLAME.search(text))


SIGNAL = BuiltIn(
    "frustration",
    "The user shows annoyance with the assistant.",
    english_only=True,
    in_trace=_find,
)
