"""Finds a password that is a plain word in a sentence, as in "my password is sunshine".

The word must end its clause, and must not be one that describes a password.
"""

import re

from curation.masking.detectors import Detector, Found
from curation.masking.names import Holds
from curation.masking.shapes import SECRET
from curation.masking.values import is_secret

_NAME = r"(?:pass ?(?:word|phrase|code)|passwd|pwd?)"
_OF_WHAT = r"(?: (?:for|of|on|to|at)(?: [\w@.-]+){1,3})?"
_IS = r"(?:['’]s| is| was| will be| used to be| has been)(?: (?:now|still|just|simply))?"
_SET = "(?:set|reset|changed?|updated?)"
_INTRODUCTION = (
    rf"\b(?:{_NAME}{_OF_WHAT}{_IS}(?: {_SET} to)?:?"
    # After an order, as in "change your password to continue", comes its purpose.
    rf"|(?:(?:changed|updated|(?:i|we|'ve|have|just) (?:re)?set) (?:\w+ ){{0,3}}"
    rf"|{_SET} my (?:\w+ )?){_NAME}{_OF_WHAT} to"
    rf"|(?:user(?:name)?|login) \S+ (?:and|with) (?:the )?{_NAME})"
)
_CLAUSE_END = (
    r"""(?:[.,;!?)]+(?:\s|"|$)| *$| *"(?:\W|$)| [-–—(]"""
    r"""| (?:and|but|so|if|please|thanks|now|btw|yesterday"""
    r"|today|i|can you|could you|in case|all lower ?case|lol"
    r"|for (?:the|my|our|both|all|this|that))\b)"
)
# Participles and most adjectives show by their ending.
_DESCRIBES = re.compile(r".{2,}(?:ed|ing|[ai]ble|ous|ive|less|ful|[ct]ial|ical|ary|ory|[^f]ly)")
_NO_PASSWORDS = frozenset(
    """
    above absent access accurate active again alphanumeric already also always anymore anything
    anyway back bad basic before below best better broken buggy built chosen clear close common
    complete complex complexity confidential constant continue crap crazy critical current different
    difficult dodgy down due dumb earlier easier easy either elsewhere enough enter equal everything
    everywhere exact expiry fake false faulty field fine first found free from funny garbage
    gibberish given gone good great hard harder hash here hers hint history important inaccurate
    incomplete inconsistent insecure inside insufficient irrelevant just kept known large last later
    legit length lengthy like login long longer lost lowercase match messy mine more never next
    normal nothing numeric obsolete okay only open other ours over past perfect permanent personal
    plain plaintext policy poor private proceed public random ready real recent redundant relevant
    right risky robust rubbish safe safer security seen shit short shorter shown silly similar
    simple simpler small solid something somewhere stale static still stolen strength stronger stuck
    stupid such sufficient sure taken that theirs them then there these this those though today
    tough tricky unclear unique unsafe unsecure uppercase usual very weaker weird what whatever when
    where wherever which with work worse written yours
    """.split()  # noqa: SIM905 - a list would take 170 lines
)


def _if_no_description(word: str, _: str) -> list[Found]:
    describes = word.lower() in _NO_PASSWORDS or _DESCRIBES.fullmatch(word.lower())
    is_password = not describes and is_secret(word, Holds.PASSWORD, literal=True)
    return [(0, len(word.encode()), word)] if is_password else []


_WORD = "([a-z]{4,})"
PLAIN_PASSWORDS = (
    Detector(SECRET, rf"(?i){_INTRODUCTION} {_WORD}{_CLAUSE_END}", _if_no_description),
    Detector(
        SECRET,
        rf"""(?i)(?:^|"|[.,!] |\buse ){_WORD} (?:is|as) my (?:new )?{_NAME}{_CLAUSE_END}""",
        _if_no_description,
    ),
)
