"""Decides, for either store, which project an annotation belongs to and which one it replaces.

An annotation whose target has not arrived waits, and goes to the first project that gets it.
"""

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa
from msgspec.structs import asdict, replace

from collector.errors import ConflictError, NotFoundError
from collector.model.columns import schema_of
from collector.query.language.parse import expr
from collector.query.select import Order, Query
from collector.store.deleted_ids import DeletedIds
from collector.store.interface import TARGET_COLUMNS, Annotation, Target
from collector.store.keyed_tables import ANNOTATIONS, LONGEST_WAIT_NS, AnnotationRow, KeyedTables

log = logging.getLogger(__name__)

Homes = dict[tuple[Target, str], list[str]]
"""By target and its id, the projects that have it, in the order in which they got it."""


@dataclass
class _Waiting:
    annotation: Annotation
    searched: int = 0
    """No span up to this arrival is its target."""


@dataclass
class Annotations:
    tables: KeyedTables
    deleted: DeletedIds
    select: Callable[[Query], pa.Table]
    watermark: Callable[[], int]
    lock: AbstractContextManager[Any]
    """Reentrant. The store holds it while it deletes spans."""
    _waiting: dict[int, _Waiting] = field(default_factory=dict)
    """Only one process writes annotations, so it can keep these in memory."""

    def load(self) -> None:
        self._waiting = {each.id: _Waiting(each) for each in self.read(waiting=[True])}

    def add(self, given: Sequence[Annotation], must_exist: bool) -> list[Annotation]:
        with self.lock:
            self.settle()
            searched, homes = self.watermark(), self._homes(given)
            places = [_places(annotation, homes) for annotation in given]
            if homeless := [own[0] for own in places if own[0].waiting]:
                if must_exist:
                    target = homeless[0].target
                    raise missing(target, {a.target_id for a in homeless if a.target == target})
                # A session id may come into use again, unlike that of a span or a trace.
                gone = self.deleted.among({a.target_id for a in homeless if a.target != "session"})
                places = [p for p in places if not (p[0].waiting and p[0].target_id in gone)]
            saved = self._save([annotation for own in places for annotation in own], searched)
        return [saved[_key(own[0])] for own in places]

    def read(self, updated_after: int = 0, **among: Collection[object]) -> list[Annotation]:
        rows = self.tables.read(ANNOTATIONS, None, updated_after, **among)
        return sorted(annotations_from(rows), key=attrgetter("created_at"))

    def remove(self, ids: Collection[int]) -> list[Annotation]:
        with self.lock:
            found = self.read(id=ids)
            self.tables.remove(ANNOTATIONS, [annotation.id for annotation in found])
            for id_ in ids:
                self._waiting.pop(id_, None)
        return found

    def restore(self, annotations: Sequence[Annotation]) -> None:
        """Store annotations from another store or format, with the ids and times that they have."""
        with self.lock:
            times = pa.array([annotation.updated_at for annotation in annotations], pa.int64())
            self.tables.upsert(ANNOTATIONS, _rows(annotations).append_column("updated_at", times))
            self._waiting |= {each.id: _Waiting(each) for each in annotations if each.waiting}

    def adopt(self, annotations: Sequence[Annotation]) -> None:
        """Store annotations of format 1, which had no project, in each that showed them."""
        homes = self._homes(annotations)
        self.restore(
            [
                replace(each, project=home, waiting=home is None, id=each.id ^ number)
                for each in annotations
                for number, home in enumerate(homes.get((each.target, each.target_id), [None]))
            ]
        )

    @property
    def some_wait(self) -> bool:
        return bool(self._waiting)

    def settle(self) -> None:
        """Give waiting annotations the project of their target, if that has arrived by now."""
        if not (waiting := list(self._waiting.values())):
            return
        searched, after = self.watermark(), min(each.searched for each in waiting)
        homes = self._homes([each.annotation for each in waiting], after)
        arrived = {}
        for each in waiting:
            own = each.annotation
            projects = homes.get((own.target, own.target_id), [])
            if found := [name for name in projects if own.project in (None, name)]:
                arrived[own.id] = found[0]
            else:
                each.searched = searched
        if arrived:
            with self.lock:
                still = [each for each in self.read(id=arrived) if each.waiting]
                settled = [replace(each, project=arrived[each.id], waiting=False) for each in still]
                kept = {each.id for each in self._save(settled, searched).values()}
                self.remove({each.id for each in still} - kept)
                for id_ in arrived:
                    self._waiting.pop(id_, None)

    def expire(self) -> None:
        with self.lock:
            self.settle()
            cutoff = time.time_ns() - LONGEST_WAIT_NS
            waiting = self.read(waiting=[True]) if self._waiting else []
            if old := [each.id for each in waiting if each.updated_at < cutoff]:
                self.remove(old)
                log.warning("Dropped %d annotations whose targets did not arrive.", len(old))

    def _save(self, annotations: list[Annotation], searched: int) -> dict[object, Annotation]:
        """Each takes the id, and the place in lists, of the one that it replaces."""
        targets = {annotation.target_id for annotation in annotations}
        names = {annotation.name for annotation in annotations}
        stored = self.read(target_id=targets, name=names) if annotations else []
        earlier = {_key(annotation): annotation for annotation in stored}
        saved = {}
        for new in annotations:
            old = earlier.get(key := _key(new), new)
            saved[key] = replace(new, id=old.id or secrets.randbits(63), created_at=old.created_at)
        rows = _rows(saved.values())
        # Before the write, since one that fails may turn out to be stored.
        self._waiting |= {a.id: _Waiting(a, searched) for a in saved.values() if a.waiting}
        self.tables.upsert(ANNOTATIONS, rows)
        return saved

    def _homes(self, annotations: Iterable[Annotation], after: int = 0) -> Homes:
        ids: defaultdict[Target, set[str]] = defaultdict(set)
        for annotation in annotations:
            ids[annotation.target].add(annotation.target_id)
        homes: Homes = {}
        for target, own in ids.items():
            key = expr(TARGET_COLUMNS[target])
            where = expr("key in ids and arrival > after", key=key, ids=own, after=after)
            columns, order = {"id": key, "project": expr("project")}, [Order(expr("min(arrival)"))]
            rows = self.select(Query(None, where, columns, group_by=list(columns), order_by=order))
            for id_, project in zip(*rows.to_pydict().values(), strict=True):
                homes.setdefault((target, id_), []).append(project)
        return homes


def missing(target: Target, ids: Collection[str]) -> NotFoundError:
    noun, shown = TARGET_COLUMNS[target].removesuffix("_id"), sorted(ids)[:5]
    more = f" and {len(ids) - 5} more" if len(ids) > 5 else ""
    return NotFoundError(f"There is no {noun} {', '.join(map(repr, shown))}{more}.")


def annotations_from(rows: pa.Table) -> list[Annotation]:
    columns = rows.to_pydict()
    columns["metadata"] = map(msgspec.json.decode, columns["metadata"])
    times = zip(columns["first_at"], columns["updated_at"], strict=True)
    columns["created_at"] = [first or last for first, last in times]
    return list(map(Annotation, *(columns[name] for name in Annotation.__struct_fields__)))


def annotations_from_format_1(rows: pa.Table) -> list[Annotation]:
    for name in ("project", "author", "waiting"):
        rows = rows.append_column(name, pa.nulls(len(rows)))
    return annotations_from(rows.rename_columns({"created_at": "first_at"}))


def _places(annotation: Annotation, homes: Homes) -> list[Annotation]:
    """A span or trace id means the same thing in every project, but a session id does not."""
    everywhere = homes.get((annotation.target, annotation.target_id), [])
    projects = [name for name in everywhere if annotation.project in (None, name)]
    if annotation.target == "session" and len(projects) > 1:
        raise ConflictError(
            f"The session {annotation.target_id!r} is in the projects {sorted(projects)}. "
            "Name one with `project`."
        )
    placed = [replace(annotation, project=name, waiting=False, id=0) for name in projects]
    return placed or [replace(annotation, waiting=True, id=0)]


def _key(annotation: Annotation) -> object:
    return annotation.project, annotation.slot


def _rows(annotations: Iterable[Annotation]) -> pa.Table:
    rows = [
        asdict(each)
        | {"metadata": msgspec.json.encode(each.metadata), "first_at": each.created_at or None}
        for each in annotations
    ]
    return pa.Table.from_pylist(rows, schema_of(AnnotationRow))
