"""`frustration`: the user shows that they have had enough of the assistant."""

import re

from collector.signals.base import BuiltIn, Finding, Verdicts, any_of, on_turn, shortened
from collector.signals.phrases import Phrases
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

# These are about the conversation, and count in any turn.
_AT_THE_ASSISTANT = Phrases(
    rf"(?:{_USELESS}|damn|bloody|fucking) (?:\w+ )?{_BOT}\b(?! (?:to|manager|coach|teacher))",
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
    r"(?<!not a )(?<!it a )wast(?:e of|ing) (?:my |everyone's )?time(?! (?:on|to|in)\b)",
    r"thanks for nothing|what a (?:joke|waste|mess)",
    r"(?:we|you|i|this)(?:'re|'m| are| am| is| keep)? (?:just )?(?:going (?:\w*round )?in circles"
    r"|getting nowhere)",
    r"ffs\b|(?:fuck|screw) (?:you|this|off)|(?:you|this) sucks?\b|shut up\b|piss(?:ing me|ed) off",
    rf"(?:i hate|{_I_AM} (?:so )?done with) (?:you\b|(?:this|your) {_BOT})",
    r"what part of .{1,40} (?:don't|do) you (?:not )?(?:understand|get)",
    r"(?:have to|keep) (?:keep )?repeat(?:ing)? myself|i keep (?:asking|telling)(?! my)",
    r"are you (?:kidding|joking|stupid|dumb|deaf|broken)|talking to a (?:brick )?wall",
)
# These count only after an answer, and unless they name another cause, such as a late parcel.
_FEELING = Phrases(
    rf"{_I_AM} (?:quite |starting to get |a bit )*{_VERY}(?:frustrated|annoyed|angry|furious"
    r"|irritated|fed up|livid|losing (?:my )?(?:patience|mind|it)|running out of patience)",
    rf"(?:sick|tired|disappointed|unhappy|had enough|enough) (?:of|with|in) (?:this\b{_END}|you\b"
    rf"|repeating|asking|(?:this|these|your|the(?! service)) (?:\w+ )?(?:{_BOT}|service))",
    rf"(?:this|that|it)(?:'?s| is| has) {_SO_VERY}{_TIRING}|(?:so|how|very) {_TIRING}{_END}",
    rf"(?:this|that)(?:'?s| is) {_SO_VERY}(?:{_USELESS}|insane|mess)\b{_END}",
    rf"{_USELESS} (?:customer )?{_SERVICE}\b(?! (?:at|from|to|manager)\b)"
    rf"|{_START}{_VERY}{_USELESS}\b{_END}",
    r"(?:you|this)(?:'re| are| is) (?:driving|making) me (?:crazy|mad|nuts|insane|angry|up)",
    rf"i give up{_END}|i(?:'ve| have) had (?:enough|it)\b|{_START}{_I_AM} (?:so )?done\W*$",
    rf"{_START}(?:forget it|come on\b{_END}|not again|enough\b{_END}|no,? no,? no|stop!)",
    r"wtf|smh\b|what the (?:hell|heck|fuck)(?! (?:is|are) (?!this|that|you|wrong|going))"
    r"|are you serious|seriously\?"
    r"|(?:got to|must) be (?:kidd|jok)ing",
    r"(?:that|this|it) (?:still )?(?:doesn't|didn't|does not|did not) (?:help|answer)",
    r"(?:that|this)(?:'s not| is not| isn't| wasn't) (?:at all |very )?helpful",
    rf"{_START}(?:not helpful|no help)\b(?! needed)|nothing to do with (?:my|what i)",
    rf"{_YOU} (?:obviously|clearly) (?:can't|cannot|don't|won't)|wrong with you",
    rf"{_START}i said .{{1,40}}(?:!|, not )|(?:that|this) makes no sense|is it (?:that|so) hard"
    r"(?! to (?!get|just|answer|understand))",
    r"(?:nobody|no one) (?:is |will )?(?:help|listen|answer)"
    r"|how (?:hard|difficult) (?:can it|is it\W*$)",
    r"why is (?:this|it) (?:so (?:hard|difficult|complicated)(?! to (?!get|just|answer|understand))"
    r"|taking so long\W*(?:[?!]{2}|just))",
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
    # The assistant is told what it did wrong.
    rf"{_YOU} {_VERY}(?:ignored|misunderstood|misread|lied|lying|(?:messed|screwed) (?:\w+ )?up"
    r"|ma(?:de|king) (?:that|this|it|things|stuff) (?:up|worse)|miss(?:ed|ing) (?:the|my) point)",
    rf"{_YOU} {_VERY}(?:not|didn'?t|did not|haven'?t|aren't|never) (?:\w+ ){{1,2}}what i "
    rf"(?:ask|said|told)",
    rf"{_YOU} still (?:not|haven'?t|have not|didn'?t|don'?t|aren'?t|won'?t) "
    rf"(?:fix|solv|address|do|tell|told|giv|help)",
    r"you (?:\w+ ){0,2}(?:broke|forgot|missed|failed|skipped|wrong)\b[^.?!]{0,30} again",
    r"(?:none|not one) of (?:this|that|your \w+) (?:\w+ )?(?:help|work|answer|make)\w*\b(?! for)",
    r"same (?:\w+ ){1,2}you (?:just |already )?(?:sent|gave|told)|spell it out for you",
    rf"{_START}(?:stop|quit) (?:telling me|suggesting|making (?:\w+ )?up"
    rf"|sending me (?:links|the same))",
    rf"{_START}(?:pay attention|listen to me|how is (?:that|this) (?:relevant|helpful)"
    rf"|i (?:never|didn'?t|did not) (?:said|say|ask(?:ed)? for) (?:that|this)"
    rf"|i expected better){_END}",
    rf"{_START}(?:did i ask (?:for|you)|who (?:asked|programmed) you)|read\W+the\W+question",
    r"is any(?:one|body) (?:actually|even) |(?:(?:agent|human|representative|operator)\b\W*){3}",
    # Sarcasm, and giving up.
    rf"{_START}(?:just great|(?:real|yeah,? (?:very|really|super)) helpful"
    rf"|(?:gee|wow),? thanks a lot"
    rf"|some help you are)\b{_END}|thanks(?: a lot)?, (?:genius|einstein|sherlock)",
    r"(?:never ?mind|whatever|fine)\W+i'?ll (?:just )?(?:\w+ ){1,4}"
    r"(?:myself|elsewhere|somewhere else)",
    r"i can'?t (?:deal with|take|do) (?:this|you) any ?more|about to (?:lose it|scream)",
    rf"(?:this|that)(?:'s| is| was| has) {_SO_VERY}"
    rf"(?:scam\b(?! \w)|(?:\w+ly )?(?:poor|bad) (?:experience|{_BOT}))",
)
# No list holds every phrase, so a short message also counts by the cues that it has together.
_HEAT = re.compile(
    r"!!|\?!|!\?|\?{3}|[😡🤬😠😤🙄]|\b(?:NOT|NO|NOW|SO|NEVER|WHY|YOU|AGAIN|STILL|JUST|ALREADY|WRONG)\b"
    r"|(?i:\b(?:jesus|christ|omg|love of god"
    r"|damn\w*|hell|fuck\w*|shit\w*|crap|bloody|seriously)\b)"
)
_IMPATIENCE = Phrases(
    r"still (?:not?|nothing|waiting|\w+n't)\b|(?<!thanks )(?<!you )again\b|now\W*$|going on",
    r"forever|over and over|\w+ times|how much longer",
    r"just (?:tell|give|answer|do|fix|find|help|say)|hello\?",
)
_WANTS_A_PERSON = Phrases(
    r"human\b|real person|(?<!my )(?:manager|supervisor)|someone (?:who|else)"
)
_DISAPPROVAL = Phrases(
    rf"(?:{_USELESS}|{_UNBEARABLE}|{_TIRING}|wrong|impossible|mess|angry|annoyed)\b",
    r"(?:not|\w+n't|nothing) (?:\w+ )?(?:work|help|fix|answer|listen)|not what i",
    r"what kind of service|actually knows?",
)
# Disapproval of the assistant itself needs no second cue.
_BLAME = Phrases(
    rf"(?:you|your {_BOT}|this {_BOT})\b(?! (?:know|think|tell|help me|should))(?:'\w+)?"
    rf"(?: \w+){{0,2}} "
    rf"(?:{_USELESS}|impossible|no (?:good|sense|idea|clue)|never (?:get|listen|answer|help))\b",
    r"nothing (?:you(?:'ve)? \w+|helps|works)|(?:your|these) excuses|do your job|wits?'?s? end",
    r"why (?:can't|won't|don't|wont|cant) (?:you help|i get an?(?: \w+)? answer)|straight answer",
    r"(?:not (?:happy|satisfied|impressed)|dissatisfied|upset) with "
    rf"(?:(?:this|that|the) {_BOT}|this\b(?! (?!at)\w)|you)",
    rf"(?:load|pile|bunch) of {_USELESS}|(?:you|ask\w*|told|said)\b.{{0,30}} again and again"
    rf"|(?:this|that)(?:'s| is) no good",
    r"(?:this is|it's|you're|you are) taking forever|(?:some|any)one competent|not good enough"
    r"|why do i (?:even )?bother",
    rf"how (?:bad|{_USELESS}) (?:this is|you are)|(?:this|that)(?:'s| is) getting (?:old|silly)",
)
_RULES = (_AT_THE_ASSISTANT, _FEELING, _IMPATIENCE, _WANTS_A_PERSON, _DISAPPROVAL, _BLAME)
_ANY_RULE = Phrases(*(pattern for rule in _RULES for pattern in rule.patterns))
_CUED_CHARACTERS = 200
_OTHER_CAUSE = re.compile(
    r"(?: right now)? (?:because|about|that|when|(?:at|by|with) (?:the|my))\b"
)
# These show that strong words are meant kindly, or belong to a text that the user wants written.
_NO_COMPLAINT = re.compile(
    r"\bso (?:fast|quick|good|happy|excited)\b|\b(?:love|perfect|yay|wow|great news)\b[^.?]*!"
    r"|\b(?:thanks|thank you)\b(?! for nothing| a lot)[^.?]{0,12}[!.]?\s*$|\bi found it\b"
    r"|\b(?:that's|that is|it's|you're) (?:amazing|awesome|fantastic|wonderful|the best)"
    r"(?: news)?\W*$"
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
    said = message.replace("’", "'").strip()
    if '"' in said or "“" in said or "```" in said:
        said = _QUOTATION.sub("", said).strip()
    text = said.lower()
    if not _ANY_RULE.may_be_in(text):
        return False
    shows_it = _AT_THE_ASSISTANT.search(text) or (has_had_answer and _is_upset(said, text))
    return bool(shows_it) and not _NO_COMPLAINT.search(text)


def _is_upset(said: str, text: str) -> bool:
    if any(not _OTHER_CAUSE.match(text, feeling.end()) for feeling in _FEELING.find_all(text)):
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
