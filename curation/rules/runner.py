"""The thread that runs the rules.

A rule's cursor is saved in the same transaction as the examples, so a crash leaves no gap. Spans
that are read again after one are known to the dataset, so it leaves no duplicate either.
"""

import logging
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from collector.errors import NotFoundError, SpanmillError
from collector.query.language.parse import all_of, expr
from collector.query.select import Order
from curation.database import Database
from curation.promotion.plan import Plan
from curation.promotion.promoter import Promoter
from curation.rules.changes import News
from curation.rules.records import Rule, record_run, select_rules

_STEP_BYTES, _OVERHEAD_BYTES = 24 * 2**20, 2048
_REST_PER_WORK = 9
"""Resting this many times as long as a round took keeps the rules to a tenth of one core."""
_LONGEST_REST_SECONDS = 30
_LONGEST_REST_FOR_PROMOTING = 5
_SAVE_CURSOR_SECONDS = 60
_ROUNDS_PER_RETRY = 5

log = logging.getLogger(__name__)


@dataclass
class _Progress:
    rule: Rule
    cursor: int
    """Runs ahead of the saved one while nothing matches, which spares a sync to disk per round."""
    steps: Iterator[None] | None = None
    saved_at: float = field(default_factory=time.monotonic)
    caught_up_at: float | None = None
    retry_at: float = 0


class RuleRunner:
    def __init__(self, database: Database, promoter: Promoter, interval: float) -> None:
        self._database, self._promoter, self._interval = database, promoter, interval
        self._store = promoter.finder.store
        self._progress: dict[tuple[int, int], _Progress] = {}
        self._stale, self._stopping = True, False
        self._search_seconds = 0.0
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="rules", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join()

    def reload(self) -> None:
        """Call it after a change to the rules is committed."""
        self._stale = True
        self._wake.set()

    def cursor(self, rule: Rule) -> int:
        progress = self._progress.get((rule.id, rule.revision))
        return max(rule.cursor, progress.cursor if progress else 0)

    def lag(self, rule: Rule) -> float:
        """The rule has dealt with everything that was stored more than this many seconds ago."""
        progress = self._progress.get((rule.id, rule.revision))
        if not rule.runs or self.cursor(rule) >= self._store.watermark():
            return 0
        if progress and progress.caught_up_at is not None:
            return time.monotonic() - progress.caught_up_at
        return max(0, time.time_ns() - (rule.cursor or rule.created_at)) / 1e9

    def _loop(self) -> None:
        while not self._stopping:
            self._wake.clear()
            self._search_seconds, began_at = 0.0, time.monotonic()
            try:
                has_backlog = self._round()
            except Exception:
                log.exception("The rules could not run. They will try again.")
                has_backlog, self._stale = False, True
            promoting = time.monotonic() - began_at - self._search_seconds
            rest = min(self._search_seconds * _REST_PER_WORK, _LONGEST_REST_SECONDS)
            rest += min(promoting * _REST_PER_WORK, _LONGEST_REST_FOR_PROMOTING)
            if not has_backlog:
                self._wake.wait(max(self._interval, rest))

    def _round(self) -> bool:
        """One step for each rule, so that a long backfill holds up no other."""
        if self._stale:
            self._stale = False
            with self._database.read() as db:
                rules = {(rule.id, rule.revision): rule for rule in select_rules(db) if rule.runs}
            for key in rules.keys() & self._progress.keys():
                self._progress[key].rule = rules[key]
            self._progress = {
                key: self._progress.get(key) or _Progress(rule, rule.cursor)
                for key, rule in rules.items()
            }
        if not self._progress:
            return False
        now, until = time.monotonic(), self._store.watermark()
        shared: dict[tuple[str, int], News] = {}
        for progress in self._progress.values():
            if self._stopping or now < progress.retry_at:
                continue
            if progress.steps is None:
                if progress.cursor >= until and not progress.rule.error:
                    progress.caught_up_at = now
                    continue
                place = progress.rule.definition.project, progress.cursor
                news = shared.setdefault(place, News(self._store, *place, until))
                progress.steps = self._catch_up(progress, news, now)
            self._step(progress, progress.steps)
        return any(progress.steps for progress in self._progress.values())

    def _step(self, progress: _Progress, steps: Iterator[None]) -> None:
        error = None
        try:
            next(steps)
            return
        except StopIteration:
            pass
        except SpanmillError as refusal:
            error = f"{refusal} {getattr(refusal, 'hint', '')}".strip()
        except Exception as fault:
            # Its message might quote a span, which must not be kept where erasure cannot find it.
            error = f"Unexpected {type(fault).__name__}. The server's log has the details."
            log.exception("The rule %r failed.", progress.rule.name)
        progress.steps = None
        if error:
            progress.retry_at = time.monotonic() + self._interval * _ROUNDS_PER_RETRY
        if error != progress.rule.error:
            if error:
                log.warning("The rule %r is failing: %s", progress.rule.name, error)
            with self._database.write() as db:
                query = "UPDATE rules SET error = ? WHERE id = ? AND revision = ?"
                db.execute(query, (error, progress.rule.id, progress.rule.revision))
            self._stale = True

    def _catch_up(self, progress: _Progress, news: News, began_at: float) -> Iterator[None]:
        """Yields between steps."""
        rule = progress.rule
        if not self._promoter.datasets.find(rule.dataset_id):
            raise NotFoundError(
                f"The dataset {rule.definition.dataset!r} was deleted. "
                "Resume the rule to start it anew, or delete the rule."
            )
        plan = self._promoter.plan(rule.definition)
        steps = self._search(plan, news)
        for number, arrivals in enumerate(steps, 1):
            is_last = number == len(steps)
            cursor = news.until if is_last else max(progress.cursor, int(arrivals[-1]))
            if not self._promote(progress, plan, arrivals, cursor):
                self._stale = True
                return
            if not is_last:
                yield
        progress.cursor, progress.caught_up_at = news.until, began_at
        if began_at - progress.saved_at > _SAVE_CURSOR_SECONDS:
            self._save_cursor(progress, news.until)

    def _search(self, plan: Plan, news: News) -> list[np.ndarray]:
        """The arrivals of the matches, in order, in steps of bounded size."""
        began_at = time.monotonic()
        try:
            if (scope := news.scope(plan)) is None:
                return []
            where, order = all_of(scope, plan.filter.condition), [Order(expr("arrival"))]
            found = self._promoter.finder.locate(plan.recipe.project, where, order)
        finally:
            self._search_seconds += time.monotonic() - began_at
        arrivals = found["arrival"].to_numpy()
        span_bytes = np.sum(found["size"].to_numpy()) + len(arrivals) * _OVERHEAD_BYTES
        steps = min(len(arrivals), math.ceil(span_bytes / _STEP_BYTES))
        return np.array_split(arrivals, steps) if steps else []

    def _promote(self, progress: _Progress, plan: Plan, arrivals: np.ndarray, cursor: int) -> bool:
        """False if the rule was changed in the meantime, or is now full."""
        rule, promoter = progress.rule, self._promoter
        first, last, ids = int(arrivals[0]), int(arrivals[-1]), arrivals.tolist()
        found = expr("first <= arrival <= last and arrival in ids", first=first, last=last, ids=ids)
        with promoter.preparing(plan, found, rule.dataset_id, rule.definition.rate) as prepared:
            if not prepared.drafts.candidates:
                return True
            with self._database.write() as db:
                current = next(iter(select_rules(db, rule.name)), None)
                if not current or (current.id, current.revision) != (rule.id, rule.revision):
                    return False
                room, about = current.room, f"Added by rule {rule.name}"
                report = promoter.commit(prepared, rule.dataset_id, about, room)
                record_run(db, rule, report)
                if report.counts["added"] == room:
                    return False  # The cursor stays, so that a higher cap takes up what is left.
                self._save_cursor(progress, cursor)
        progress.cursor = cursor
        return True

    def _save_cursor(self, progress: _Progress, cursor: int) -> None:
        with self._database.write() as db:
            query = "UPDATE rules SET cursor = ? WHERE id = ? AND revision = ?"
            db.execute(query, (cursor, progress.rule.id, progress.rule.revision))
        progress.saved_at = time.monotonic()
