"""Sends an example that nobody has reviewed back to review when its span gains a signal."""

import sqlite3
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from collector.follow.changes import Changes
from collector.follow.followers import Followers
from collector.signals.built_in.bad_feedback import FeedbackRules
from collector.store.interface import SpanStore
from collector.store.side_tables import SpanKey
from curation.database import Database
from curation.datasets.content import json_text
from curation.datasets.feedback import FLAGGED_DUPLICATE, REVIEW_REASONS, unreviewed, with_feedback
from curation.datasets.link_index import links_to_traces, new_marks, save_marks, unreviewed_traces
from curation.datasets.model import Content, Link
from curation.datasets.revisions import heads
from curation.datasets.versions import VersionWriter
from curation.promotion.findings import DOUBTED, Findings, note_complaints, signals_by_span
from curation.promotion.pins import TracePins

_TRACES_AT_ONCE = 5000


class LateSignals:
    def __init__(
        self, database: Database, store: SpanStore, pins: TracePins, feedback: FeedbackRules
    ) -> None:
        self._database, self._store, self._pins, self._feedback = database, store, pins, feedback

    def follow(self, followers: Followers) -> None:
        # A span that arrives late may have failed beneath a root that was promoted.
        followers.start("review", self._handle, kinds={"signals", "spans"}, waits=False)

    def recheck(self, project: str) -> None:
        """For a change that no follower sees: a signal was enabled."""
        with self._database.read() as db:
            trace_ids = unreviewed_traces(db, project)
        for start in range(0, len(trace_ids), _TRACES_AT_ONCE):
            self._check(project, trace_ids[start : start + _TRACES_AT_ONCE])

    def _handle(self, changes: Changes) -> None:
        # A repeat or a complaint is news about the turn before it.
        signals = self._store.signals.stored(changes.project, changes.trace_ids)
        related = filter(None, (signal.related_trace_id for signal in signals))
        self._check(changes.project, {*changes.trace_ids, *related})

    def _check(self, project: str, trace_ids: Collection[str]) -> None:
        store = self._store
        # A promotion that is under way may have read these spans before the signal came.
        self._pins.wait_for(trace_ids)
        with self._database.read() as db:
            linked = {k.trace_id for _, _, k in links_to_traces(db, trace_ids) if k.trace_id}
        if not linked:
            return
        found = signals_by_span(store, project, linked)
        note_complaints(store, project, linked, found)
        if not found:
            return
        marked_bad = {key[0] for key, own in found.items() if "bad_feedback" in own.signal_names}
        said = store.annotations("trace", marked_bad, project=project)
        disliked = {each.target_id for each in said if self._feedback.marks_bad(each)}
        with self._database.write() as db:
            for dataset_id, news in _news(db, project, found, disliked).items():
                _send_back(db, dataset_id, news)


class _News(NamedTuple):
    example_id: int
    link: Link
    """With its new marks."""
    metadata: dict[str, list[str]]
    """Only names are copied. Evidence would need the masking that the promotion chose."""


def _news(
    db: sqlite3.Connection,
    project: str,
    found: Mapping[SpanKey, Findings],
    disliked: Collection[str],
) -> dict[int, list[_News]]:
    """By dataset id. Bad feedback on a whole trace, which `disliked` names, is about each span."""
    news: dict[int, list[_News]] = {}
    for dataset_id, example_id, link in links_to_traces(db, {key[0] for key in found}):
        findings = found.get((link.trace_id or "", link.span_id, link.start_time or 0), Findings())
        names = findings.signal_names
        is_doubted = link.trace_id in disliked and "bad_feedback" not in names
        marks = new_marks(" ".join([*findings.signal_marks, *[DOUBTED] * is_doubted]), link.marks)
        if marks and link.project == project:
            reasons = ["signal"] * bool(findings.signal_marks) + ["annotation"] * is_doubted
            marked = replace(link, marks=" ".join([*(link.marks or "").split(), *marks]))
            metadata = {"signals": names, REVIEW_REASONS: reasons}
            if findings.complaints:
                metadata["next_turn_signals"] = findings.complaints
            item = _News(example_id, marked, metadata)
            news.setdefault(dataset_id, []).append(item)
    return news


def _send_back(db: sqlite3.Connection, dataset_id: int, news: list[_News]) -> None:
    stored = heads(db, dataset_id, {item.example_id for item in news})
    present = {i: head.content for i, head in stored.items() if not head.removal}
    contents = {example_id: present[example_id] for example_id in unreviewed(db, present)}
    news = [item for item in news if item.example_id in contents]
    own = [item for item in news if _gave_the_output(item.link, contents[item.example_id])]
    failed = {item.example_id for item in own}
    for example_id, link, metadata in news:
        old = contents[example_id]
        source = {} if example_id in failed else {FLAGGED_DUPLICATE: link.span_id}
        new = replace(old, review="needs_review", metadata_json=json_text(metadata | source))
        contents[example_id] = with_feedback(old, new, old.review is None, is_label=False)
    writer = VersionWriter(db, dataset_id)
    for example_id, content in contents.items():
        writer.move(example_id, stored[example_id], content)
    writer.commit("Sent back to review by a new signal")
    # A duplicate's signal stays news, so that the next promotion brings its answer.
    save_marks(db, ((item.example_id, item.link) for item in own))


def _gave_the_output(link: Link, content: Content) -> bool:
    """Conversations are never merged, so none of their spans is a duplicate."""
    return link.role == "session" or (content.key or "").startswith(f"{link.role}-{link.span_id}")
