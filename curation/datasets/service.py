"""The dataset service: datasets themselves, and the ways in which examples enter them."""

import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import resources
from typing import Any

import msgspec

from collector.errors import ConflictError, NotFoundError, not_found
from collector.store.interface import SpanStore
from curation.contract.dataset_files import UploadAction, UploadPlan
from curation.database import Database
from curation.datasets.admission import (
    Admission,
    Admitter,
    Candidate,
    Dedupe,
    Disposition,
    known_spans,
)
from curation.datasets.conflicts import check_unchanged
from curation.datasets.content import checked_name, json_text
from curation.datasets.edits import Edits
from curation.datasets.examples import Examples
from curation.datasets.history import History
from curation.datasets.links import Links
from curation.datasets.model import ANONYMOUS, Change, Dataset, Link, Ref, Version, WriteContext
from curation.datasets.upload.earlier import UPLOADED, Uploader
from curation.datasets.upload.merging import UploadMerge
from curation.datasets.upload.preview import plan_of
from curation.datasets.upload.rows import ParsedUpload
from curation.datasets.versions import VersionWriter, find_version, select_versions

_NO_DATASET = 0


class Datasets:
    """Creates, finds and fills datasets.

    Each write is one version, all or nothing. Inside `Database.write` it joins that transaction.
    """

    def __init__(self, database: Database, spans: SpanStore) -> None:
        database.create_tables((resources.files(__package__) / "tables.sql").read_text())
        self.database = database
        self.examples = Examples(database)
        self.links = Links(database, spans)
        self.edits = Edits(database, self.examples)
        self.history = History(database, self.examples)

    def find(self, ref: Ref) -> Dataset | None:
        with self.database.read() as db:
            column = "id" if isinstance(ref, int) else "name"
            row = db.execute(f"SELECT * FROM datasets WHERE {column} = ?", [ref]).fetchone()
            return _dataset(db, row) if row else None

    def get(self, ref: Ref) -> Dataset:
        """Find a dataset, or raise `NotFoundError` with the nearest name."""
        if dataset := self.find(ref):
            return dataset
        if isinstance(ref, int):
            raise NotFoundError("There is no dataset with that id.")
        with self.database.read() as db:
            raise not_found(
                "dataset", ref, [row[0] for row in db.execute("SELECT name FROM datasets")]
            )

    def page(self, search: str = "", before: int | None = None, limit: int = -1) -> list[Dataset]:
        """List the datasets with an id below `before` and `search` in their name, newest first."""
        with self.database.read() as db:
            rows = db.execute(
                """SELECT * FROM datasets WHERE (?1 IS NULL OR id < ?1)
                   AND instr(lower(name), lower(?2)) ORDER BY id DESC LIMIT ?3""",
                (before, search, limit),
            )
            return [_dataset(db, row) for row in rows]

    def version(self, dataset_id: int, ref: Ref | None = None) -> Version:
        """Find a version of a dataset, by default the latest."""
        with self.database.read() as db:
            return find_version(db, dataset_id, ref)

    def version_by_id(self, version_id: int) -> Version:
        with self.database.read() as db:
            for version in select_versions(db, "id = :id", {"id": version_id}):
                return version
        raise NotFoundError("There is no dataset version with that id.")

    def create(
        self,
        name: str,
        description: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        author: str | None = None,
    ) -> Dataset:
        """Create an empty dataset."""
        with self.database.write() as db:
            self._check_unused(name)
            dataset_id = self._id_for_writing(db, name)
            VersionWriter(db, dataset_id).commit("Created", author)
            return self.update(dataset_id, description=description, metadata=metadata)

    def update(
        self,
        dataset_id: int,
        name: str | None = None,
        description: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """Rename or describe a dataset. None leaves a field as it is."""
        with self.database.write() as db:
            if name is not None and name != self.get(dataset_id).name:
                self._check_unused(checked_name("dataset name", name))
            db.execute(
                """UPDATE datasets SET name = coalesce(?, name), metadata = coalesce(?, metadata),
                   description = nullif(coalesce(?, description), '') WHERE id = ?""",
                (name, None if metadata is None else json_text(metadata), description, dataset_id),
            )
            return self.get(dataset_id)

    def delete(self, dataset_id: int) -> None:
        """Delete a dataset with its versions and the experiments on them."""
        with self.database.write() as db:
            db.execute("DELETE FROM datasets WHERE id = ?", [dataset_id])

    def upload(
        self,
        dataset: Ref,
        upload: ParsedUpload,
        action: UploadAction = "append",
        *,
        description: str | None = None,
        message: str = UPLOADED,
        by: WriteContext = ANONYMOUS,
    ) -> Change:
        """Merge rows into a dataset, which is created if need be.

        `message` describes the version.
        """
        links = self._links_of(upload)
        with self.database.write() as db:
            if action == "create":
                self._check_unused(dataset)
            dataset_id = self._id_for_writing(db, dataset)
            merge = UploadMerge(db, dataset_id, action == "update", Uploader(by.author, message))
            merge.plan(upload, links)
            check_unchanged(db, by.base, merge.writer.closed.keys() | merge.writer.written.keys())
            change = merge.writer.commit(message, by.author)
            if description:
                self.update(dataset_id, description=description)
            return replace(change, skipped=merge.skipped, notes=tuple(merge.notes))

    def preview_upload(
        self, dataset: Ref, upload: ParsedUpload, action: UploadAction, uploader: Uploader
    ) -> tuple[Version | None, UploadPlan]:
        """What `upload` would do now, and the version that it would do it to."""
        if action == "create":
            self._check_unused(dataset)
        found = self._find_for_writing(dataset)
        dataset_id, links = found.id if found else _NO_DATASET, self._links_of(upload)
        with self.database.read() as db:
            merge = UploadMerge(db, dataset_id, action == "update", uploader)
            merge.plan(upload, links)
            return found.latest if found else None, plan_of(db, dataset_id, merge)

    def add(
        self,
        dataset: Ref,
        candidates: Sequence[Candidate],
        *,
        description: str = "Promoted spans",
        dedupe: Dedupe = True,
        max_added: int | None = None,
        dry_run: bool = False,
        author: str | None = None,
    ) -> Admission:
        """Add promoted spans. A name that is not in use makes a dataset."""
        if dry_run:
            with self.database.read() as db:
                found = self._find_for_writing(dataset)
                admitter = Admitter(db, found.id if found else _NO_DATASET, candidates, dedupe)
                return replace(admitter.admit(max_added), version=found.latest if found else None)
        with self.database.write() as db:
            admitter = Admitter(db, self._id_for_writing(db, dataset), candidates, dedupe)
            admission = admitter.admit(max_added)
            admission.version = admitter.writer.commit(description, author).version
            admitter.save()
            return admission

    def known_spans(self, dataset_id: int, links: Sequence[Link]) -> dict[int, Disposition | None]:
        """By place, what `add` would say of the spans that it knows. None: it must see the span."""
        with self.database.read() as db:
            return known_spans(db, dataset_id, links)

    def linked_span_ids(self, name: str) -> dict[str, list[int | None]]:
        """The spans that the dataset's latest version links to. Raises `NotFoundError`."""
        return self.links.span_ids(self.get(name).id)

    def _links_of(self, upload: ParsedUpload) -> dict[str, Link]:
        named = [Link(span) for span in {row.span_id for row in upload.rows} if span]
        return {link.span_id: link for link in self.links.completed(named)}

    def _find_for_writing(self, ref: Ref) -> Dataset | None:
        """Find the dataset that a write goes to. None if the write would create it."""
        return (
            self.get(ref) if isinstance(ref, int) else self.find(checked_name("dataset name", ref))
        )

    def _check_unused(self, name: Ref) -> None:
        if self.find(name):
            raise ConflictError(f"There is already a dataset named {name!r}.")

    def _id_for_writing(self, db: sqlite3.Connection, ref: Ref) -> int:
        """Find or create the dataset. The caller must commit a new one's first version."""
        if isinstance(ref, int) or self.find(ref):
            return self.get(ref).id
        made = db.execute(
            "INSERT INTO datasets (name, created_at) VALUES (?, ?) RETURNING id",
            (checked_name("dataset name", ref), time.time_ns()),
        )
        return int(made.fetchall()[0]["id"])


def _dataset(db: sqlite3.Connection, row: sqlite3.Row) -> Dataset:
    dataset_id, name, description, metadata, created_at = row
    latest = find_version(db, dataset_id)
    return Dataset(dataset_id, name, description, msgspec.json.decode(metadata), created_at, latest)
