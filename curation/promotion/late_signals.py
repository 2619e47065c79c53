"""Sends an example that nobody has reviewed back to review when its span gains a signal."""

import sqlite3
from collections.abc import Mapping

from msgspec.structs import replace

from collector.follow.changes import Changes
from collector.follow.followers import Followers
from collector.store.side_tables import SpanKey
from curation.database import Database
from curation.datasets.content import json_text
from curation.datasets.feedback import REVIEW_REASONS, unreviewed, with_feedback
from curation.datasets.link_index import links_to_traces, new_marks, save_marks
from curation.datasets.model import Content, Link
from curation.datasets.revisions import heads
from curation.datasets.versions import VersionWriter
from curation.promotion.findings import Findings, signal_mark, signals_by_span
from curation.promotion.pins import TracePins


class LateSignals:
    def __init__(self, database: Database, pins: TracePins) -> None:
        self._database, self._pins = database, pins

    def follow(self, followers: Followers) -> None:
        # A span that arrives late may have failed beneath a root that was promoted.
        followers.start("review", self._handle, kinds={"signals", "spans"}, waits=False)

    def _handle(self, changes: Changes) -> None:
        # A promotion that is under way may have read these spans before the signal came.
        self._pins.wait_for(changes.trace_ids)
        with self._database.read() as db:
            linked = {
                k.trace_id for _, _, k in links_to_traces(db, changes.trace_ids) if k.trace_id
            }
        if linked and (found := signals_by_span(changes.store, changes.project, linked)):
            with self._database.write() as db:
                for dataset_id, gained in _gained(db, changes.project, found).items():
                    _send_back(db, dataset_id, gained)


_Gained = list[tuple[int, Link, list[str]]]
"""Examples, each with a link and the names of the signals that its span has gained."""


def _gained(
    db: sqlite3.Connection, project: str, found: Mapping[SpanKey, Findings]
) -> dict[int, _Gained]:
    """By dataset id."""
    gained: dict[int, _Gained] = {}
    for dataset_id, example_id, link in links_to_traces(db, {key[0] for key in found}):
        findings = found.get((link.trace_id or "", link.span_id, link.start_time or 0))
        if findings and link.project == project:
            names = [n for n in findings.signal_names if new_marks(signal_mark(n), link.marks)]
            if names:
                gained.setdefault(dataset_id, []).append((example_id, link, names))
    return gained


def _send_back(db: sqlite3.Connection, dataset_id: int, gained: _Gained) -> None:
    """Only the signals' names are copied. Their evidence would need the promotion's masking."""
    stored = heads(db, dataset_id, {example_id for example_id, _, _ in gained})
    present = {i: head.content for i, head in stored.items() if not head.removal}
    doubted: dict[int, list[str]] = {example_id: [] for example_id in unreviewed(db, present)}
    marked = []
    for example_id, link, names in gained:
        if example_id in doubted:
            doubted[example_id] += names
            marks = " ".join([*(link.marks or "").split(), *map(signal_mark, names)])
            marked.append((example_id, replace(link, marks=marks)))
    writer = VersionWriter(db, dataset_id)
    for example_id, names in doubted.items():
        writer.move(example_id, stored[example_id], _doubted(present[example_id], names))
    writer.commit("Sent back to review by a new signal")
    save_marks(db, marked)


def _doubted(content: Content, signals: list[str]) -> Content:
    metadata = json_text({"signals": signals, REVIEW_REASONS: ["signal"]})
    news = replace(content, review="needs_review", metadata_json=metadata)
    return with_feedback(content, news, is_unreviewed=True, is_label=False)
