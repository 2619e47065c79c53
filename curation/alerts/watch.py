"""Checks one alert's condition as traces change, and records each incident once."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from collector.analysis.failures import find_failures
from collector.analysis.selection import Selection, columns
from collector.analysis.signatures import Grouping, Signature, signature_columns
from collector.follow.changes import ChangeReader, Changes
from collector.follow.follower import Consumer
from collector.model.durations import HOUR_NS, MINUTE_NS
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.finder import SpanFinder
from collector.store.interface import SpanStore
from curation.alerts.records import Alert, Sighting
from curation.database import Database

_NEWS_AGE = 24 * HOUR_NS
"""A failure that began earlier came by an import or a backfill, and is no news."""
_RISING_AGAIN_AFTER = 6 * HOUR_NS
_CLOCK_SKEW = 10 * MINUTE_NS
_MOST_GROUPS = 1000


class Watch:
    def __init__(self, alert: Alert, finder: SpanFinder, database: Database) -> None:
        self._alert, self._definition = alert, alert.definition
        self._finder, self._database = finder, database
        self._has_read_all = False

    def consumer(self, store: SpanStore) -> Consumer:
        reader = ChangeReader(store, self._definition.project)
        # A check may read the whole project, so on a large one it runs less often.
        return Consumer(
            self._alert.cursor_name, self._check, reader, rest_per_work=8, most_lag_seconds=10
        )

    def _check(self, changes: Changes) -> None:
        with self._database.read() as db:
            rows = db.execute(
                "SELECT key, seen_at FROM alert_sightings WHERE alert_id = ?", [self._alert.id]
            )
            seen_at = dict(rows.fetchall())
        now = time.time_ns()
        where = self._finder.filter(changes.project, self._definition.where).condition
        if self._definition.on == "new-failure":
            keys, incidents = self._new_groups(changes, where, set(seen_at), now)
        else:
            # An incident lasts until its condition has not been met for a while.
            if self._definition.on == "rising-failure":
                sightings, gap = self._rising_groups(changes, where, now), _RISING_AGAIN_AFTER
            else:
                gap = round(self._definition.window_minutes * MINUTE_NS)
                sightings = self._past_threshold(where, now - gap, now + _CLOCK_SKEW)
            incidents = [each for each in sightings if now - seen_at.get(each.key, 0) > gap]
            # A sighting that was noted a moment ago is not worth a write.
            keys = {each.key for each in sightings if now - seen_at.get(each.key, 0) > gap / 50}
        if keys:
            with self._database.write() as db:
                db.executemany(
                    "REPLACE INTO alert_sightings VALUES (?, ?, ?)",
                    [(self._alert.id, key, now) for key in keys],
                )
                db.executemany(
                    "INSERT INTO alert_incidents VALUES (?, NULL, ?, ?, ?, ?, ?)",
                    [(self._alert.id, now, *each) for each in incidents],
                )
                changes.save()

    def _new_groups(
        self, changes: Changes, where: Node | None, known: set[str], now: int
    ) -> tuple[set[str], list[Sighting]]:
        """The ids to remember, which outlast retention, and the groups that are news."""
        changed = self._failures(all_of(changes.spans, where))
        # The first check notes every group there is, before retention can take its spans.
        if self._has_read_all and all(each.id in known for each in changed):
            return set(), []
        self._has_read_all = True
        found = self._failures(
            where,
            spans="count()",
            first_time="min(start_time)",
            first_arrival="min(arrival)",
            trace_id="arg_min(trace_id, arrival)",
            span_id="arg_min(span_id, arrival)",
        )
        groups: dict[Signature, list[Signature]] = defaultdict(list)
        counts = Counter({signature: row["spans"] for signature, row in found.items()})
        for signature, group in Grouping(counts).group_of.items():
            groups[group].append(signature)

        def is_news(signature: Signature) -> bool:
            row = found[signature]
            is_recent = (
                row["first_arrival"] > self._alert.since and row["first_time"] > now - _NEWS_AGE
            )
            return is_recent and signature.id not in known

        incidents = [
            Sighting(group.id, sum(map(counts.__getitem__, members)), *_ids(found[members[0]]))
            for group, members in groups.items()
            if group.id not in known and all(map(is_news, members))
        ]
        return {each.id for each in (*found, *groups)} - known, incidents

    def _rising_groups(self, changes: Changes, where: Node | None, now: int) -> list[Sighting]:
        is_recent = expr("start_time > since", since=now - _NEWS_AGE)
        if not self._failures(all_of(changes.spans, is_recent, where)):
            return []
        selection = Selection(changes.project, self._definition.where, now - _NEWS_AGE)
        report = find_failures(self._finder, selection, _MOST_GROUPS, slices=2, sort="growth")
        return [
            Sighting(group["id"], group["growth"] or 0, *_ids(group["sample"]))
            for group in report["groups"]
            if group["trend"] == "rising"
            and datetime.fromisoformat(group["last_time"]).timestamp() * 1e9
            > now - _RISING_AGAIN_AFTER
        ]

    def _past_threshold(self, where: Node | None, since: int, until: int) -> list[Sighting]:
        """Spans count by when they ended, so old ones that are imported count for nothing."""
        definition, project = self._definition, self._definition.project
        within = expr("since < end_time < until", since=since, until=until)
        if definition.on == "count":
            value: float = self._finder.count(project, all_of(within, where))
        else:
            among = all_of(within, self._finder.filter(project, definition.among).condition)
            traces = self._traces(among)
            if len(traces) < definition.min_traces:
                return []
            value = len(traces & self._traces(all_of(within, where))) / len(traces)
        return [Sighting("", value)] if value > (definition.above or 0) else []

    def _traces(self, where: Node | None) -> set[str]:
        query = Query(self._definition.project, where, columns("trace_id"), group_by=["trace_id"])
        return set(self._finder.select(query)["trace_id"].to_pylist())

    def _failures(self, where: Node | None, **totals: str) -> dict[Signature, dict[str, Any]]:
        """The failures that began at the matching spans, by signature."""
        keys, where = signature_columns(), all_of(where, expr("signal_origin"))
        wanted, project = keys | columns(**totals), self._definition.project
        query = Query(project, where, wanted, group_by=list(keys), each_signal=True)
        rows = self._finder.select(query).to_pylist()
        return {Signature._make(map(row.get, keys)): row for row in rows}


def _ids(sample: Mapping[str, Any]) -> tuple[str, str]:
    return sample["trace_id"], sample["span_id"]
