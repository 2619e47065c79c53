"""Runs one rule on the traces that changed.

Its cursor is saved in the same transaction as the examples, so a crash leaves no gap. Spans that
are read again after one are known to the dataset, so it leaves no duplicate either.
"""

import math
import threading
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from collector.errors import NotFoundError, SpanmillError
from collector.follow.changes import EVERY_KIND, ChangeKind, ChangeReader, Changes, StoppedError
from collector.follow.follower import Consumer
from collector.query.language.parse import all_of, expr
from collector.query.select import Order
from curation.promotion.plan import Plan
from curation.promotion.promoter import Promoter
from curation.rules.records import Rule, record_run, select_rules

_SEARCH_SPANS = 200_000
_STEP_BYTES, _OVERHEAD_BYTES = 24 * 2**20, 2048
_REST_PER_WORK, _MOST_LAG_SECONDS = 9, 35

_one_step_at_a_time = threading.Lock()
"""Across all rules, which bounds their memory."""


@dataclass(frozen=True)
class RuleJob:
    rule: Rule
    promoter: Promoter

    def consumer(self, interval_seconds: float) -> Consumer:
        """Only a rule that looks beyond the span itself waits for its trace to be complete."""
        kinds, waits = EVERY_KIND, True
        with suppress(SpanmillError):  # It will fail again, and say so, when it has work.
            plan = self.promoter.plan(self.rule.definition)
            kinds, waits = _kinds_read_by(plan), _reads_traces(plan)
        reader = ChangeReader(self.promoter.store, self.rule.definition.project, kinds)
        return Consumer(
            self.rule.cursor_name,
            self._handle,
            reader,
            waits,
            step_spans=_SEARCH_SPANS,
            interval_seconds=interval_seconds,
            rest_per_work=_REST_PER_WORK,
            most_lag_seconds=_MOST_LAG_SECONDS,
        )

    def _handle(self, changes: Changes) -> None:
        if not self.promoter.datasets.find(self.rule.dataset_id):
            raise NotFoundError(self.rule.lost_dataset)
        plan = self.promoter.plan(self.rule.definition)
        steps = self._search(plan, changes)
        for number, arrivals in enumerate(steps, 1):
            with _one_step_at_a_time:
                if changes.stopping.is_set():
                    raise StoppedError
                self._promote(plan, arrivals, changes, is_last=number == len(steps))

    def _search(self, plan: Plan, changes: Changes) -> list[np.ndarray]:
        """The arrivals of the matches, in order, in steps of bounded size."""
        looks_back = _reads_traces(plan) or len(_kinds_read_by(plan)) > 1
        where = all_of(changes.spans if looks_back else changes.new_spans, plan.filter.condition)
        found = self.promoter.finder.locate(changes.project, where, [Order(expr("arrival"))])
        arrivals = found["arrival"].to_numpy()
        span_bytes = np.sum(found["size"].to_numpy()) + len(arrivals) * _OVERHEAD_BYTES
        steps = min(len(arrivals), math.ceil(span_bytes / _STEP_BYTES))
        return np.array_split(arrivals, steps) if steps else []

    def _promote(self, plan: Plan, arrivals: np.ndarray, changes: Changes, is_last: bool) -> None:
        rule, promoter = self.rule, self.promoter
        found = expr("arrival in ids", ids=arrivals.tolist())
        with promoter.preparing(plan, found, rule.dataset_id, rule.definition.rate) as prepared:
            if not prepared.drafts.candidates:
                return
            with promoter.datasets.database.write() as db:
                [room] = [current.room for current in select_rules(db, rule.name)]
                about = f"Added by rule {rule.name}"
                report = promoter.commit(
                    prepared, rule.dataset_id, about, room, author=f"rule {rule.name}"
                )
                record_run(db, rule, report)
                is_full = report.counts["added"] == room
                if is_last and not is_full:
                    changes.save()
        if is_full:  # The cursor stays, so that a higher cap takes up what was left out.
            changes.stopping.set()
            raise StoppedError


def _reads_traces(plan: Plan) -> bool:
    return plan.filter.reads_other_spans or plan.takes_roots


def _kinds_read_by(plan: Plan) -> frozenset[ChangeKind]:
    read: dict[ChangeKind, object] = {
        "spans": True,
        "annotations": plan.filter.reads_annotations or plan.output.labels,
        # A signal moves the turn at which a conversation is cut.
        "signals": plan.filter.reads_signals or plan.recipe.unit == "session",
    }
    return frozenset(kind for kind, is_read in read.items() if is_read)
