"""Finds the signals of new spans: in the background, and at once for a read that needs them."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from collector.errors import SpanmillError, UnavailableError
from collector.follow.changes import ChangeKind, ChangeReader, Changes
from collector.follow.follower import Consumer
from collector.follow.followers import Followers
from collector.query.language.parse import expr
from collector.signals.base import BuiltIn
from collector.signals.detection import detect
from collector.store.finder import SpanFinder
from collector.store.interface import ALL_TIME, SpanStore
from curation.signals.filters import FilterSignal

_KINDS: tuple[ChangeKind, ...] = ("spans", "annotations")
_STEP_SPANS = 10_000
_BACKLOG_STEP_SPANS = 50_000
"""Each step reads the outline of every changed trace, so long traces call for few steps."""
_HOPEFUL_SPANS_PER_SECOND = 15_000


class SignalRunner:
    def __init__(
        self,
        store: SpanStore,
        finder: SpanFinder,
        built_ins: Sequence[BuiltIn],
        filters_of: Callable[[str], list[FilterSignal]],
        on_failure: Callable[[FilterSignal, SpanmillError], None],
    ) -> None:
        self._finder, self._store = finder, store
        self._built_ins, self._filters_of, self._on_failure = built_ins, filters_of, on_failure
        self._locks: dict[str, threading.RLock] = {}
        self._starting = threading.Lock()

    def start(self, followers: Followers) -> None:
        """It does not wait for traces to be complete, since it can take a signal back."""
        reader = ChangeReader(self._store, None, _KINDS)
        consumer = Consumer(
            "signals", self._handle, reader, waits=False, step_spans=_BACKLOG_STEP_SPANS
        )
        with self._starting:
            self._follower = followers.first = followers.run(consumer, backfill=True)

    def lock(self, project: str) -> threading.RLock:
        """Held while a project's signals are worked out."""
        return self._locks.setdefault(project, threading.RLock())

    def catch_up(self, project: str, seconds: float) -> list[str]:
        deadline, until = time.monotonic() + seconds, self._store.watermark()
        try:
            if self._follower.reached(project) < until and not self._work_until(
                project, until, deadline
            ):
                waiting = self._waiting(project, until)
                return [f"Signals have yet to be found for {waiting:,} spans. Try again shortly."]
            if self._store.several_writers:
                # A write can be acknowledged while an older one still holds the watermark back.
                with self.lock(project):
                    self._step(project, until, ALL_TIME[1])
        except SpanmillError as error:
            return [f"The newest spans have no signals yet. {error}"]
        return []

    def recheck(self, project: str, trace_ids: Collection[str]) -> None:
        """For a change that leaves no row behind: an annotation was deleted."""
        with self.lock(project):
            self._detect(Changes(self._store, project, trace_ids, 0, 0))

    def _handle(self, changes: Changes) -> None:
        with self._starting, self.lock(changes.project):
            after = max(changes.after, self._follower.ahead.get(changes.project, 0))
            if after < changes.until:
                self._detect(replace(changes, after=after))
                self._follower.ahead[changes.project] = changes.until

    def _work_until(self, project: str, until: int, deadline: float) -> bool:
        reader = ChangeReader(self._store, project, _KINDS)
        if (
            self._waiting(project, until)
            > (deadline - time.monotonic()) * _HOPEFUL_SPANS_PER_SECOND
        ):
            return False
        while self._follower.reached(project) < until:
            left = deadline - time.monotonic()
            if left <= 0 or not self.lock(project).acquire(timeout=left):
                return False
            try:
                if (after := self._follower.reached(project)) < until:
                    self._step(project, after, end := reader.step_end(after, until, _STEP_SPANS))
                    self._follower.ahead[project] = end
            finally:
                self.lock(project).release()
        return True

    def _step(self, project: str, after: int, until: int) -> None:
        if traces := ChangeReader(self._store, project, _KINDS).changed(after, until):
            self._detect(Changes(self._store, project, traces[project], after, until))

    def _waiting(self, project: str, until: int) -> int:
        where = expr(
            "after < updated_at <= until", after=self._follower.reached(project), until=until
        )
        return self._finder.count(project, where)

    def _detect(self, changes: Changes) -> None:
        detect(self._finder, self._built_ins, changes)
        for signal in self._filters_of(changes.project):
            try:
                signal.apply(changes)
            except UnavailableError:
                raise
            except SpanmillError as error:  # One filter that is too costly holds up no other.
                self._on_failure(signal, error)
