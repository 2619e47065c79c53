"""Keeps users' text from running as a formula when a CSV file is opened in a spreadsheet."""

import re

# Spreadsheets skip leading blanks, and some locales read the full-width signs too. Text with
# apostrophes in front gets one more, which is what makes `unescape` exact.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"'*[+-][0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")


def escape(cell: str) -> str:
    """With an apostrophe in front if it could start a formula. A signed number stays a number."""
    return f"'{cell}" if _is_risky(cell) else cell


def unescape(cell: str) -> str:
    """The inverse of `escape`."""
    return cell[1:] if cell.startswith("'") and _is_risky(cell) else cell


def _is_risky(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)
