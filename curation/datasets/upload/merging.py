"""Works out what uploaded rows change in a dataset."""

import sqlite3
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from collector.errors import ConflictError, InvalidInputError
from curation.datasets.content import canonical, is_blank, json_text
from curation.datasets.labels import accepted, signed, with_output
from curation.datasets.model import Content, Link, Removal
from curation.datasets.revisions import Head, present_ids
from curation.datasets.upload.earlier import Update, Uploader, own_updates
from curation.datasets.upload.matching import RowMatcher
from curation.datasets.upload.rebasing import (
    ClashError,
    Exported,
    check_rejectable,
    exported_examples,
    rebased,
)
from curation.datasets.upload.rows import ParsedUpload, UploadRow, rows_in_words
from curation.datasets.versions import VersionWriter

_LISTED_CLASHES = 10
_OUTDATED = "Changes made in the dataset since the export are kept"
_OVERWRITTEN = "The file's output replaces one that was reviewed"
_REUPLOADED = "The file replaces what an earlier upload of it gave"
_NOT_CLEARED = "An upload never takes a label away, so reopen or edit the example instead"


class UploadMerge:
    """The changes of one upload. `plan` leaves them in `writer`, to be committed or shown."""

    def __init__(
        self, db: sqlite3.Connection, dataset_id: int, replace_all: bool, uploader: Uploader
    ) -> None:
        self._db, self._dataset_id = db, dataset_id
        self._replace_all, self._uploader = replace_all, uploader
        self._author = uploader.author
        self.writer = VersionWriter(db, dataset_id)
        self.skipped = 0
        """Rows that are left out because their example is rejected."""
        self.notes: list[str] = []
        self._noted: dict[str, list[int]] = {}
        """By what there is to say about them, the numbers of rows."""
        self._clashes: list[str] = []

    def plan(self, upload: ParsedUpload, links: Mapping[str, Link]) -> None:
        """Work out the changes. `links` has a link for each span id in the rows."""
        matcher = RowMatcher(self._db, self._dataset_id, upload)
        exported = exported_examples(self._db, self._dataset_id, upload.rows, matcher.examples)
        results: dict[int, tuple[UploadRow, Content | Removal]] = {}
        for place, row in enumerate(upload.rows):
            example_id = matcher.examples.get(place)
            head = matcher.heads.get(example_id or 0)
            if (head.removal if head else row.content.review) == "rejected":
                self.skipped += 1
                continue
            if example_id is None or head is None:
                example_id = self.writer.add(_as_new(row.content, self._author))
            else:
                result = self._result(row, example_id, head, exported.get(place))
                if example_id in results:
                    result = _reconciled(head.content, *results[example_id], row, result)
                results[example_id] = row, result
            if row.span_id and example_id not in matcher.linked.get(row.span_id, ()):
                self.writer.link(example_id, links[row.span_id])
                matcher.linked.setdefault(row.span_id, set()).add(example_id)
        self._refuse_clashes()
        for example_id, (_, result) in results.items():
            self.writer.move(example_id, matcher.heads[example_id], result)
        for example_id in present_ids(self._db, self._dataset_id) if self._replace_all else ():
            if example_id not in results:
                self.writer.remove(example_id, "replaced")
        self._add_notes(upload, matcher)

    def _result(
        self, row: UploadRow, example_id: int, head: Head, since: Exported | None
    ) -> Content | Removal:
        """What the row makes of its example."""
        exported = since.head if since else None
        if exported and exported.removal:  # The row says `rejected` because it was exported so.
            row = row._replace(content=replace(row.content, review=None))
        if head.removal != "deleted":  # Only a person's deletion outweighs an old export.
            head = Head(head.content, None)
        result = _merged((exported or head).content, row, self._replace_all)
        if exported and _clears_label(exported.content, row.content):
            self._note(_NOT_CLEARED, row)
        if since and Head(since.head.content, None) != head:
            try:
                result = self._rebase(row, example_id, since, result, head)
            except ClashError as clash:
                reviewer = head.content.reviewed_by
                by = f", {head.content.review} by {reviewer}" if reviewer else ""
                self._clashes.append(f"row {row.number}: {clash}{by}")
        elif not exported and _overwrites_review(head.content, result):
            self._note(_OVERWRITTEN, row)
        return result if isinstance(result, str) else signed(head.content, result, self._author)

    def _rebase(
        self,
        row: UploadRow,
        example_id: int,
        since: Exported,
        edited: Content | Removal,
        head: Head,
    ) -> Content | Removal:
        try:
            result = _rebased(since.head.content, edited, head)
        except ClashError:  # Only now is it worth reading who made the changes.
            own = own_updates(self._db, self._dataset_id, example_id, self._uploader, since.number)
            result = _rebased(since.head.content, edited, head, own)
            if result != head.content:
                self._note(_REUPLOADED, row)
        if _unsigned(result) != _unsigned(edited):
            self._note(_OUTDATED, row)
        return result

    def _note(self, remark: str, row: UploadRow) -> None:
        self._noted.setdefault(remark, []).append(row.number)

    def _refuse_clashes(self) -> None:
        if self._clashes:
            listed = "; ".join(self._clashes[:_LISTED_CLASHES])
            more = len(self._clashes) - _LISTED_CLASHES
            raise ConflictError(
                "Nothing was saved, because the file and the dataset have both changed the same "
                f"things since the export ({listed}{f'; and {more:,} more' if more > 0 else ''}). "
                "Delete such a row to keep the dataset's value, or clear its `exported_from` cell "
                "to overwrite it."
            )

    def _add_notes(self, upload: ParsedUpload, matcher: RowMatcher) -> None:
        self.notes += upload.notes
        self.notes += [f"{remark}: {rows_in_words(rows)}." for remark, rows in self._noted.items()]
        if matcher.look_alikes and not (upload.match_on or self._replace_all):
            self.notes.append(
                f"Added beside an example with the same input: "
                f"{rows_in_words(matcher.look_alikes)}. "
                "To update examples instead, name the column to match rows by."
            )


def _rebased(
    exported: Content, edited: Content | Removal, head: Head, own: Sequence[Update] = ()
) -> Content | Removal:
    if edited == exported:
        return head.removal or head.content
    if not isinstance(edited, str):
        return rebased(exported, edited, head, own)
    check_rejectable(exported, head.content, own)
    return edited


def _clears_label(exported: Content, edited: Content) -> bool:
    is_reopened = edited.review == "needs_review" and edited.output == exported.output
    is_blanked = is_blank(edited.output) and edited.review != "rejected"
    return (is_blanked or is_reopened) and not is_blank(exported.output)


def _overwrites_review(old: Content, new: Content | Removal) -> bool:
    is_reviewed = old.review in ("accepted", "corrected") and not is_blank(old.output)
    return is_reviewed and not isinstance(new, str) and new.output_json != old.output_json


def _unsigned(result: Content | Removal) -> Content | Removal:
    return result if isinstance(result, str) else replace(result, reviewed_by=None)


def _as_new(content: Content, author: str | None) -> Content:
    if content.review == "needs_review" and not is_blank(content.output):
        return replace(content, review="corrected", reviewed_by=author)
    return content


def _merged(old: Content, row: UploadRow, replace_all: bool) -> Content | Removal:
    new = row.content
    if new.review == "rejected":
        return "rejected"
    merged = replace(old, key=new.key or old.key)
    if not _same(new.input_json, old.input_json):
        merged = replace(merged, input_json=new.input_json, input_hash=new.input_hash)
    if new.metadata_json != old.metadata_json:
        metadata = new.metadata_json if replace_all else json_text(old.metadata | new.metadata)
        if not _same(metadata, old.metadata_json):
            merged = replace(merged, metadata_json=metadata)
    if new.splits or (replace_all and row.has_splits):
        merged = replace(merged, splits=new.splits)
    if new.output_json != old.output_json:
        merged = with_output(merged, json_text(_keeping_labels(old.output, new.output)))
    return accepted(merged) if (old.review, new.review) == ("needs_review", "accepted") else merged


def _keeping_labels(old: Any, new: Any) -> Any:
    """The new value, but a blank in it never replaces something that was filled in."""
    if is_blank(new):
        return old if new == {} or not is_blank(old) else new
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _keeping_labels(old[key], v) if key in old else v for key, v in new.items()}
    return new


def _reconciled(
    old: Content,
    first_row: UploadRow,
    first: Content | Removal,
    row: UploadRow,
    second: Content | Removal,
) -> Content | Removal:
    """What two rows for one example make of it: the row that changes its label wins."""

    def label(result: Content | Removal) -> Hashable:
        return result if isinstance(result, str) else canonical(result.output_json)

    if label(second) in (label(old), label(first)):
        return first
    if label(first) == label(old):
        return second
    raise InvalidInputError(
        f"Rows {first_row.number} and {row.number} give different outputs for one example, "
        "which links to both of their spans."
    )


def _same(first_json: str, second_json: str) -> bool:
    return first_json == second_json or canonical(first_json) == canonical(second_json)
