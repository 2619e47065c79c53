"""The quick scan must never hide a match from the exact patterns."""

import re

import pytest

from collector.signals import error_text
from collector.signals.built_in import frustration, refusal
from collector.signals.phrases import Phrases
from tests.collector.signals.test_wording import texts


@pytest.mark.parametrize(
    ("pattern", "text", "found"),
    [
        (r"(?<!if )i can(?! (?:not|[()]))", "if i can, i can not, i can go", (21, 26)),
        (r"the \w+ is down", "the café is down", (0, 16)),
        (r"the [\w-]{2,4}\sis", "the café\u00a0is", (0, 11)),
        (r"^no$", "no\n", (0, 2)),
        (r"^no$", "oh no", None),
        (r"a{1,2}b", "aaab", None),
        ("help", "\ud83d help", (2, 6)),
    ],
)
def test_what_re2_lacks_is_still_exact(pattern, text, found):
    match = Phrases("unrelated", pattern).search(text)
    assert (match and match.span()) == found


@pytest.mark.parametrize(
    ("signal", "rule"),
    [
        ("refusal", refusal._ANY_RULE),
        ("frustration", frustration._ANY_RULE),
        ("tool_error", error_text._FAULT),
    ],
)
def test_the_rules_find_what_re_alone_finds(signal, rule):
    alone = re.compile(rf"\b(?:{'|'.join(rule.patterns)})")
    for text in map(str.lower, texts(signal)):
        found, wanted = rule.search(text), alone.search(text)
        assert (found and found.span()) == (wanted and wanted.span()), text
