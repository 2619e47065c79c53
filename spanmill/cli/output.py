"""Printing for people and for programs. Users' text never becomes markup or a terminal command."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click
import msgspec
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from collector.model.json_text import as_text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CELL_CHARACTERS = 120
_PIPE_WIDTH = 10_000
_NARROWEST_PROSE = 12
_COLUMN_GAP = 3


def printable(text: str) -> str:
    """With control characters shown as escapes."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def console() -> Console:
    """Prints strings as they are. In a pipe nothing is cut to a width."""
    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    return Console(markup=False, highlight=False, emoji=False, width=width)


def say(message: str) -> None:
    click.echo(printable(message))


def note(message: str) -> None:
    """A remark beside the result. It goes to stderr, and so stays out of pipes."""
    click.echo(printable(message), err=True)


def print_json(value: Any) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value), indent=2))


def print_result(value: Any, as_json: bool, sentence: str) -> None:
    """The value for a program, or else the sentence for a person."""
    if as_json:
        print_json(value)
    else:
        say(sentence)


def one_line(value: Any) -> str:
    if value is None:
        return ""
    text = " ".join(as_text(value)[: _CELL_CHARACTERS * 4].split())
    return printable(text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 1] + "…")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Numbers align right. In a narrow terminal prose wraps, while ids and names stay whole."""
    rows = list(rows)
    cells = [[v if isinstance(v, Text) else Text(one_line(v)) for v in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    needed = 0
    for place, header in enumerate(headers):
        numeric = all(isinstance(row[place], int | float | None) for row in rows)
        prose = any(" " in row[place].plain or row[place].cell_len > 40 for row in cells)
        widest = max([cell_len(header), *(row[place].cell_len for row in cells)])
        needed += (min(widest, _NARROWEST_PROSE) if prose else widest) + _COLUMN_GAP
        table.add_column(
            Text(printable(header)),
            justify="right" if numeric else "left",
            no_wrap=not prose,
            overflow="fold",
        )
    for row in cells:
        table.add_row(*row)
    screen = console()
    # Better to run past the edge than to cut digits off a number.
    screen.width = max(screen.width, needed)
    screen.print(table)


@contextmanager
def progress_bar(label: str = "", as_share: bool = False) -> Iterator[Callable[..., None]]:
    """Gives `show(done, total, label)`. The bar is on stderr, and only in a terminal."""
    from rich import progress  # It is slow to import, and most commands show no bar.

    stderr = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn() if as_share else progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    is_piped = not stderr.is_terminal
    with progress.Progress(*columns, console=stderr, transient=True, disable=is_piped) as bar:
        task = bar.add_task(label, total=None)

        def show(done: float, total: float | None, label: str = label) -> None:
            bar.update(task, completed=done, total=total, description=one_line(label))

        yield show


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def underlined(error: Mapping[str, Any]) -> str:
    """A filter error with carets under the offending part."""
    text, start, end = re.sub(r"\s", " ", error["text"]), error["start"], error["end"]
    indent, width = cell_len(printable(text[:start])), cell_len(printable(text[start:end]))
    lines = [error["message"], f"  {text}", f"  {' ' * indent}{'^' * max(1, width)}", error["hint"]]
    return "\n".join(filter(None, lines))
