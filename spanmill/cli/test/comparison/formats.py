"""A report in the terminal, as Markdown and as JUnit XML. Users' text stays text in each."""

import difflib
import re
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

from rich.text import Text

from curation.contract.comparisons import Comparison, DiffPiece
from spanmill.cli.output import console, print_table, printable
from spanmill.cli.test.comparison.report import (
    Block,
    DiffBlock,
    HeadingBlock,
    NotesBlock,
    Quoted,
    TableBlock,
    TableCell,
)

_CONTEXT_CHARACTERS = 80
_DIFF_LINES = 20


def print_blocks(blocks: Iterable[Block]) -> None:
    out = console()
    for block in blocks:
        match block:
            case HeadingBlock(parts, level):
                out.print(Text("".join(parts), "bold underline" if level == 2 else "bold"))
                if level > 2:
                    continue
            case NotesBlock(lines) if lines:
                out.print("\n".join("".join(line) for line in lines))
            case TableBlock(headers, rows):
                print_table(headers, ([_plain(cell) for cell in row] for row in rows))
            case DiffBlock(pieces):
                for line in _diff_lines(pieces):
                    out.print(Text(line, {"-": "red", "+": "green"}.get(line[0], "")))
            case _:
                continue
        out.print()


def _plain(cell: TableCell) -> str | int:
    return "".join(cell) if isinstance(cell, tuple) else cell


def _diff_lines(pieces: Sequence[DiffPiece]) -> list[str]:
    """The lines that changed, with a line of context."""
    old, new = (
        "".join(_shortened(p["text"]) for p in pieces if p["change"] != other).split("\n")
        for other in ("added", "removed")
    )
    changed = list(difflib.unified_diff(old, new, n=1))[3:] or [f" {line}" for line in new]
    lines = ["  …" if line[0] == "@" else f"{line[0]} {printable(line[1:])}" for line in changed]
    return [*lines[:_DIFF_LINES], "  …"] if len(lines) > _DIFF_LINES + 1 else lines


def _shortened(text: str) -> str:
    if len(text) <= 3 * _CONTEXT_CHARACTERS:
        return text
    return f"{text[:_CONTEXT_CHARACTERS]} … {text[-_CONTEXT_CHARACTERS:]}"


def markdown(blocks: Iterable[Block], link: str) -> str:
    sections = []
    for block in blocks:
        match block:
            case HeadingBlock(parts, level):
                sections.append(f"{'#' * (level + 1)} {_inline(parts)}")
            case NotesBlock(lines):
                sections.append("\n".join(f"- {_inline(line)}" for line in lines))
            case TableBlock(headers, rows):
                table = [headers, ["---"] * len(headers), *rows]
                cells = ([_inline(cell).replace("|", r"\|") for cell in row] for row in table)
                sections.append("\n".join(f"| {' | '.join(row)} |" for row in cells))
            case DiffBlock(pieces):
                text = "\n".join(_diff_lines(pieces))
                fence = _fence(text, 3)
                sections.append(f"{fence}diff\n{text}\n{fence}")
    return "\n\n".join([*filter(None, sections), f"[Open in Spanmill]({link})\n"])


def _inline(cell: TableCell) -> str:
    if isinstance(cell, tuple):
        return "".join(map(_inline, cell))
    if not isinstance(cell, Quoted) or not cell:
        return str(cell)
    # Only a code span also stops mentions, issue references and bare links.
    fence, padding = _fence(cell, 1), " " * ("`" in cell)
    return f"{fence}{padding}{cell}{padding}{fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def junit(comparison: Comparison) -> bytes:
    """A suite for each candidate, and a test case for each check of the gate."""
    root = ElementTree.Element("testsuites", name="spanmill compare")
    for candidate in comparison["candidates"]:
        name, checks = _xml_text(candidate["experiment"]["label"]), candidate["checks"]
        failures = sum(not check["passed"] for check in checks)
        suite = ElementTree.SubElement(
            root, "testsuite", name=name, tests=str(len(checks)), failures=str(failures), errors="0"
        )
        for check in checks:
            message = _xml_text(check["message"])
            case = ElementTree.SubElement(
                suite, "testcase", classname=name, name=_xml_text(check["name"])
            )
            if check["passed"]:
                ElementTree.SubElement(case, "system-out").text = message
            else:
                ElementTree.SubElement(case, "failure", message=message).text = message
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"


def _xml_text(text: str) -> str:
    """XML cannot hold control characters or these two, even as references."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
