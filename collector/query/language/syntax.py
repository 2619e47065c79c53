"""The first stage: text to Python's syntax tree, within the limits."""

import ast
import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from collector.errors import FilterError, InvalidInputError
from collector.model.paths import Path, dotted

MAX_LENGTH = 50_000
MAX_DEPTH = 40
MAX_PARTS = 2_000

LISTS = (ast.List, ast.Tuple, ast.Set)

_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_LAYOUT = re.compile(
    r"""(?P<string>('{3}|"{3}|'|")(?:\\.?|(?!\2)[^\\])*+(?:\2|\Z))|\#[^\r\n]*|\\?[\r\n]""",
    re.DOTALL,
)
_HINTS = {
    r"(?i)^(0x)?[0-9a-f]{32}\s*$": "To find a trace by its id, write trace_id == '...'.",
    r"(?i)^(0x)?[0-9a-f]{16}\s*$": "To find a span by its id, write span_id == '...'.",
    r"(?<![=!<>])=(?!=)": "Compare with ==.",
    r"&&|\bAND\b": "Write and, in lowercase.",
    r"\|\||\bOR\b": "Write or, in lowercase.",
    r"!(?!=)|\bNOT\b": "Write not, in lowercase.",
    r"<>": "Write != for not equal.",
    r"(?i)\b(like|contains)\b": "Search text with 'needle' in output.value.",
    r"[‘’“”]": "Use straight quotes.",
    r"\.\d|\.(from|in|is|class|global|lambda|return)\b": "Quote such a key: attributes['a.0.b'].",
}

# The parser warns of escapes such as '\d', which are what a regular expression is made of.
warnings.filterwarnings("ignore", module="<filter>")


class MisuseError(InvalidInputError):
    """A fault in an expression, raised where its position is not known."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


def path_of(part: ast.expr) -> Path:
    """The steps of a chain of names and subscripts. -1 stands for an array's last item."""
    match part:
        case ast.Name():
            return (part.id,)
        case ast.Attribute():
            return (*path_of(part.value), part.attr)
        case ast.Subscript():
            keys = part.slice.elts if isinstance(part.slice, LISTS) else [part.slice]
            path = (*path_of(part.value), *map(_key, keys))
            if dotted(path).count(".") >= MAX_DEPTH:
                raise MisuseError(f"A path has at most {MAX_DEPTH} steps.", "Shorten it.")
            return path
    raise MisuseError("Only a name can have fields.", "Start from a name: metadata['key'].")


def _key(part: ast.expr) -> str | int:
    match part:
        case ast.Constant(value=str(key)) if not _UNREADABLE.search(key):
            return key
        case ast.Constant(value=int(key)) if not isinstance(key, bool) and key < 2**31:
            return key
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=1)):
            return -1
    raise MisuseError(
        "A subscript is quoted text, a position counted from 0, or -1 for the last item.",
        "Write metadata['key'] or tag.tags[0]. To test how text starts, use startswith.",
    )


class FilterText:
    """A parsed text, which can point at its own parts."""

    def __init__(self, text: str) -> None:
        self.text = text
        if len(text) > MAX_LENGTH:
            message = f"The filter is longer than {MAX_LENGTH:,} characters."
            raise FilterError(message, text, MAX_LENGTH, len(text), "Split it into several.")
        if found := _UNREADABLE.search(text):
            message = f"The character U+{ord(found[0]):04X} cannot be part of a filter."
            raise FilterError(message, text, *found.span(), "Remove it.")
        # As one unindented line, the text needs no brackets around its line breaks.
        self._line = _one_line(text).lstrip()
        self._indent = len(text) - len(self._line)
        self._code = _LAYOUT.sub(lambda quoted: "'" * len(quoted[0]), self._line)
        self.root = self._parse()
        self._check_size()
        self._check_names()

    def error(self, part: ast.AST, message: str, hint: str) -> FilterError:
        return FilterError(message, self.text, *self._extent(part), hint)

    def quote(self, part: ast.AST) -> str:
        return self.text[slice(*self._extent(part))]

    @contextmanager
    def blaming(self, part: ast.AST) -> Iterator[None]:
        try:
            yield
        except MisuseError as misuse:
            raise self.error(part, str(misuse), misuse.hint) from None

    def _extent(self, part: ast.AST) -> tuple[int, int]:
        if not isinstance(part, ast.expr):
            return 0, len(self.text)
        encoded = self._line.encode()  # The parser counts in bytes.
        start, end = (len(encoded[:at].decode()) for at in (part.col_offset, part.end_col_offset))
        return self._indent + start, self._indent + end

    def _parse(self) -> ast.expr:
        try:
            return ast.parse(self._line, "<filter>", "eval").body
        except (RecursionError, MemoryError):
            raise self._too_deep(ast.AST()) from None
        except SyntaxError as error:
            last = max(len(self.text.rstrip()) - 1, 0)
            start = min(self._indent + error.offset - 1, last) if error.offset else last
            hints = (hint for pattern, hint in _HINTS.items() if re.search(pattern, self._code))
            hint = next(hints, "A filter is one Python expression, such as name == 'search'.")
            reason = re.split(r" \(detected|\. ", error.msg)[0]
            message = f"The filter cannot be read: {reason}."
            raise FilterError(message, self.text, start, start + 1, hint) from None

    def _check_size(self) -> None:
        pending: list[tuple[ast.AST, int]] = [(self.root, 1)]
        parts = 0
        while pending:
            part, depth = pending.pop()
            parts += 1
            if depth > MAX_DEPTH:
                raise self._too_deep(part)
            if parts > MAX_PARTS:
                message = f"The filter has more than {MAX_PARTS:,} parts."
                raise self.error(self.root, message, "Put alternatives in a list: name in [...].")
            if not isinstance(part, LISTS):
                inner = [child for child in ast.iter_child_nodes(part) if _is_part(child)]
            else:
                inner = [item for item in part.elts if not isinstance(item, ast.Constant)]
            pending += [(child, depth + 1) for child in inner]

    def _check_names(self) -> None:
        """The parser normalizes names, and would look for another key than the one written."""
        for name in re.finditer(r"[^\0-\x7f]+", self._code):
            if not unicodedata.is_normalized("NFKC", name[0]):
                start, end = (self._indent + at for at in name.span())
                hint = "Quote the key: attributes['...']."
                raise FilterError(
                    f"{name[0]} cannot be in a bare name.", self.text, start, end, hint
                )

    def _too_deep(self, part: ast.AST) -> FilterError:
        message = f"The filter is nested more than {MAX_DEPTH} levels deep."
        return self.error(part, message, "Write it with fewer levels.")


def _is_part(part: ast.AST) -> bool:
    return isinstance(part, ast.expr | ast.comprehension)


def _one_line(text: str) -> str:
    """Blank out comments and line breaks, so that every other character keeps its place."""

    def blank(found: re.Match[str]) -> str:
        if not found["string"]:
            return " " * len(found[0])
        if re.search("[\r\n]", found[0]):
            message = "Quoted text cannot run over a line break."
            raise FilterError(message, text, *found.span(), r"Write a line break as \n.")
        return found[0]

    return _LAYOUT.sub(blank, text)
