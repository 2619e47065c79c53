"""Finds the password in Windows' `net use`, which is the first plain argument after the share.

It reads the text as written, since a share's backslashes look like escapes to the other detectors.
"""

import re
from collections.abc import Iterator

from curation.masking.names import Holds
from curation.masking.values import Range, is_secret

NET_USE = r"\bnet(?:\.exe)? +use +"
_LINE_CHARACTERS = 100
_SWITCHES = r"""(?:[ ]++/(?:"[^"\n]{0,100}+"|[^\s"]){1,100}+){0,8}+"""
_COMMAND = re.compile(
    rf"""(?ix) {NET_USE.replace(" ", "[ ]")} (?:(?:[a-z]:|\*|lpt\d:?)[ ]++)?
    (?: "\\\\[^"\n]{{1,260}}+" | \\\\\S{{1,260}}+ ) {_SWITCHES} [ ]++
    (?: "(?P<quoted>[^"\n]++)" | (?P<bare>[^\s"`/&|<>][^\s"`]*+) )
    (?= [ ]++/[a-z] | [ ]*+(?:[\r\n"`&|>]|$) )"""
)


def net_use_secrets(text: str) -> Iterator[Range]:
    for command in _COMMAND.finditer(text) if "\\\\" in text else ():
        group = "quoted" if command["quoted"] else "bare"
        value, line = command[group], text[command.start() : command.end() + _LINE_CHARACTERS]
        # With no user named, a plain word is the rest of a sentence: "net use \\a\b fails".
        is_literal = group == "quoted" or "/u" in line.partition("\n")[0].lower()
        if is_secret(value, Holds.PASSWORD, is_literal) and not value.startswith("$"):
            yield command.span(group)
