"""Which column of a file fills which part of an example."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, Self

from collector.errors import InvalidInputError, TooLargeError, nearest

SECTIONS = ("input", "output", "metadata")
JSON_MARK = ":json"
EXPORTED_FROM = "exported_from"
"""The column in which an export names its version."""
MAX_COLUMNS = 1_000

_SELF_DESCRIBING = re.compile(r"(input|output|metadata)(?:\.(.+?))?(:json)?", re.I | re.S)
_SHOWN_COLUMNS = 30


@dataclass(frozen=True)
class ColumnChoice:
    """The columns that the user names. With no inputs, the file's own names say what is what."""

    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    metadata: Sequence[str] = ()
    splits: Sequence[str] = ()
    span_id: str | None = None
    example_id: str | None = None
    review: str | None = None
    match: Sequence[str] = ()
    """Input or metadata columns whose values say which example a row updates."""

    def recognise(self, header: Sequence[str]) -> int:
        completed = self.completed(header)
        needed = set(map(folded, completed.names()))
        return len(needed) if completed.inputs and needed <= set(map(folded, header)) else 0

    def names(self) -> list[str]:
        single = filter(None, (self.span_id, self.example_id, self.review))
        return [*self.inputs, *self.outputs, *self.metadata, *self.splits, *single]

    def completed(self, header: Sequence[str]) -> Self:
        if self.inputs:
            return self
        named = set(map(folded, self.names()))
        free = [name.strip() for name in header if folded(name) not in named]
        sections: dict[str, list[str]] = {section: [] for section in SECTIONS}
        for name in dict.fromkeys(free):
            if described := _SELF_DESCRIBING.fullmatch(name):
                sections[described[1].casefold()].append(name)

        def called(*wanted: str) -> list[str]:
            return [name for name in free if folded(name) in wanted]

        return replace(
            self,
            inputs=sections["input"],
            outputs=self.outputs or sections["output"],
            metadata=self.metadata or sections["metadata"],
            splits=self.splits or called("split", "splits"),
            span_id=self.span_id or next(iter(called("span id")), None),
            example_id=self.example_id or next(iter(called("id", "example id")), None),
            review=self.review or next(iter(called("review")), None),
        )


@dataclass(frozen=True)
class ColumnTarget:
    """Where one column's values go in the input, the output or the metadata."""

    column: str
    path: tuple[str, ...]
    """Its place in the section. Empty for a column that holds the whole section."""
    cells: Literal["text", "text or structure", "json"]
    """How to read a text cell. In a `json` column, a blank means that there is no such key."""


@dataclass(frozen=True)
class ColumnLayout:
    """`ColumnChoice`, with the names as the file spells them."""

    sections: dict[str, list[ColumnTarget]]
    splits: list[str]
    span_id: str | None
    example_id: str | None
    review: str | None
    exported_from: str | None
    match: list[tuple[str, ...]]
    """The section, and the path in it, of each value that identifies a row."""
    unused: list[str]
    exported: bool
    """It is laid out like an export, whose text cells are escaped for spreadsheets."""

    @classmethod
    def of(
        cls, asked: ColumnChoice, header: Sequence[str], dataset_keys: Mapping[str, Sequence[str]]
    ) -> Self:
        """Resolve the user's choice. `dataset_keys` are the keys that the dataset has already."""
        columns = asked.completed(header)
        if not columns.inputs:
            raise InvalidInputError(f"Say which columns are the input. {_listing(header)}")
        if len(columns.names()) > MAX_COLUMNS:
            raise TooLargeError(f"An upload can use at most {MAX_COLUMNS:,} columns.")
        spellings: dict[str, list[str]] = {}
        for name in header:
            spellings.setdefault(folded(name), []).append(name)
        found = {name: _column(name, spellings, header) for name in columns.names()}
        chosen = zip(SECTIONS, (columns.inputs, columns.outputs, columns.metadata), strict=True)
        sections = {
            section: _respelled(
                _checked([_field(section, name, found[name]) for name in dict.fromkeys(names)]),
                dataset_keys.get(section, ()),
            )
            for section, names in chosen
        }
        match = [_place(_column(name, spellings, header), sections) for name in asked.match]
        # An id that is also part of the input finds the examples that were uploaded without ids.
        if not match and (id_column := found.get(columns.example_id or "")):
            match = [("input", *f.path) for f in sections["input"] if f.column == id_column]
        used = {*found.values(), EXPORTED_FROM}
        return cls(
            sections,
            [found[name] for name in columns.splits],
            found.get(columns.span_id or ""),
            found.get(columns.example_id or ""),
            found.get(columns.review or ""),
            EXPORTED_FROM if EXPORTED_FROM in header else None,
            match,
            unused=[name for name in header if name not in used],
            exported="id" in header and any(f.cells != "text" for f in sections["input"]),
        )


def folded(name: str) -> str:
    """Simplify a header, so that headers match whatever their letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _column(name: str, spellings: dict[str, list[str]], header: Sequence[str]) -> str:
    matches = spellings.get(folded(name), [])
    if name in matches:
        return name
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InvalidInputError(f"The column {name!r} could be any of {matches}. Spell it exactly.")
    hint = f" Did you mean {similar!r}?" if (similar := nearest(name, header[:1000])) else ""
    raise InvalidInputError(f"The file has no column {name!r}.{hint} {_listing(header)}")


def _listing(header: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in header[:_SHOWN_COLUMNS])
    return f"Its columns are {shown}{', …' if len(header) > _SHOWN_COLUMNS else '.'}"


def _field(section: str, name: str, column: str) -> ColumnTarget:
    described = _SELF_DESCRIBING.fullmatch(name)
    if not described or not (described[2] or described[1].casefold() == section):
        return ColumnTarget(column, (name,), "text")
    path = tuple(described[2].split(".")) if described[2] else ()
    return ColumnTarget(
        column, path, "json" if described[3] else "text or structure" if path else "text"
    )


def _place(column: str, sections: Mapping[str, Sequence[ColumnTarget]]) -> tuple[str, ...]:
    for section in ("input", "metadata"):
        for field in sections[section]:
            if field.column == column:
                return section, *field.path
    raise InvalidInputError(
        f"To identify a row, the column {column!r} must be part of the input or the metadata."
    )


def _respelled(fields: list[ColumnTarget], keys: Sequence[str]) -> list[ColumnTarget]:
    """The column `question` fills the dataset's key `Question`, and starts no key beside it."""
    filled = {field.path[0] for field in fields if field.path}
    free = {folded(key): key for key in keys if key not in filled}
    return [
        replace(field, path=(free.pop(folded(field.path[0]), field.path[0]),))
        if field.cells == "text" and len(field.path) == 1 and field.path[0] not in keys
        else field
        for field in fields
    ]


def _checked(fields: list[ColumnTarget]) -> list[ColumnTarget]:
    """Beside others, a column named `input` is one more key. No two may claim the same place."""
    if len(fields) > 1:
        fields = [
            f if f.path or f.cells == "json" else replace(f, path=(f.column.strip(),))
            for f in fields
        ]
    ordered = sorted((field for field in fields if field.path), key=lambda field: field.path)
    for first, second in pairwise(ordered):
        if second.path[: len(first.path)] == first.path:
            raise InvalidInputError(
                f"The columns {first.column!r} and {second.column!r} would fill the same key."
            )
    return fields
