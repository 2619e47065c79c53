"""Keeps each project's catalog in memory, and finds the names that a batch adds to it."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from collector.model.values import decode_exact
from collector.query.language.catalog import Catalog


class Name(NamedTuple):
    project: str | None
    """None for the name of an annotation that waits for its project."""
    kind: str
    """A field of `Catalog`."""
    name: str


class Names:
    def __init__(self, stored: Iterable[Name] = ()) -> None:
        self._lock = threading.Lock()
        self._known: defaultdict[tuple[str | None, str], set[str]] = defaultdict(set)
        self._unsaved: set[Name] = set()
        self._catalogs: dict[str | None, Catalog] = {}
        self.add(stored)

    def catalog(self, project: str | None) -> Catalog:
        with self._lock:
            if project in self._catalogs:
                return self._catalogs[project]
            by_kind: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
            for (owner, kind), names in self._known.items():
                if project is None or owner in (project, None):
                    by_kind[kind] |= names
            catalog = Catalog(**by_kind)
            if project is None or (project, "attribute_keys") in self._known:
                self._catalogs[project] = catalog
            return catalog

    @contextmanager
    def saving(self, spans: pa.Table) -> Iterator[list[Name]]:
        """The names that the caller must store with this batch. One writer calls at a time."""
        self.note(spans)
        yield list(self._unsaved)
        self._unsaved.clear()

    def note(self, spans: pa.Table) -> None:
        """Add a batch's names at once, so that no query meets a key that the catalog lacks."""
        projects = spans["project"].unique().to_pylist()
        named = spans.select(["attribute_keys", "events", "resource", "price_key"])
        for project in projects:
            own = named if len(projects) == 1 else named.filter(pc.equal(spans["project"], project))
            for kind, names in _names_in(own).items():
                unknown = names - self._known.get((project, kind), set())
                self._unsaved.update(Name(project, kind, name) for name in unknown)
        self.add(self._unsaved)

    def add(self, names: Iterable[Name]) -> None:
        with self._lock:
            for project, kind, name in names:
                if name not in self._known[project, kind]:
                    self._known[project, kind].add(name)
                    self._catalogs.clear()

    def forget(self, project: str) -> None:
        with self._lock:
            for key in [key for key in self._known if key[0] == project]:
                del self._known[key]
            self._catalogs.clear()


def annotation_names(rows: pa.Table) -> set[Name]:
    pairs = zip(rows["project"].to_pylist(), rows["name"].to_pylist(), strict=True)
    return {Name(project, "annotation_names", name) for project, name in set(pairs)}


def _names_in(spans: pa.Table) -> dict[str, set[str]]:
    def distinct(values: pa.ChunkedArray) -> set[str]:
        return set(values.unique().to_pylist()) - {None}

    events = pc.list_flatten(spans["events"])
    event_keys = pc.list_flatten(pc.struct_field(events, "attribute_keys")) if len(events) else None
    return {
        "attribute_keys": distinct(pc.list_flatten(spans["attribute_keys"])),
        "resource_keys": {
            key for text in distinct(spans["resource"]) for key in decode_exact(text)
        },
        "event_keys": set() if event_keys is None else distinct(event_keys),
        "models": distinct(spans["price_key"]),
    }
