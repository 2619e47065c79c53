"""The thread that hands one consumer the traces that changed.

A trace is complete once it has its root and has been unchanged for `quiet_seconds`, or has no root
and has been unchanged for `root_wait_seconds`. A later change hands it over again.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from collector.errors import SpanmillError
from collector.follow.changes import ChangeReader, Changes, TraceIds
from collector.follow.cursors import Cursor, Cursors
from collector.follow.settings import FollowSettings
from collector.store.interface import lagging_reads

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 10
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 30
_BUSY_CORES, _BUSY_SAMPLE_S = 0.6, 0.2
_MOST_REWIND_NS = 60 * 10**9


class Progress(NamedTuple):
    watermark: int
    as_of: float
    """Everything stored before this moment of the monotonic clock is within the watermark."""


class _Delay:
    """Gives progress back some seconds later, by a clock that nobody can set."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._due = seconds, Progress(0, 0)
        self._waiting: deque[tuple[float, Progress]] = deque()

    def behind(self, latest: Progress) -> Progress:
        self._waiting.append((now := time.monotonic(), latest))
        while self._waiting and now - self._waiting[0][0] >= self._seconds:
            self._due = self._waiting.popleft()[1]
        return self._due


@dataclass(frozen=True)
class Consumer:
    name: str
    """Its cursor is kept under this name."""
    handle: Callable[[Changes], None]
    """If it raises, it gets the same changes again later."""
    reader: ChangeReader
    waits: bool = True
    """For traces to be complete. Otherwise it gets each change at once."""
    step_spans: int = 20_000
    interval_seconds: float | None = None
    """In place of the usual one."""
    rest_per_work: float = 4
    """It rests this many times as long as it worked, which leaves the processor to ingest."""
    most_lag_seconds: float = 8
    """Resting puts it no further behind than this."""


class Follower:
    def __init__(
        self,
        consumer: Consumer,
        cursor: Cursor,
        cursors: Cursors,
        settings: FollowSettings,
        upstream: "Follower | None" = None,
    ) -> None:
        """It stays behind `upstream`, and so sees what that consumer wrote about a trace."""
        self.consumer, self.cursor = consumer, cursor
        self.error: str | None = None
        """Why its last attempt failed."""
        self.progress: Progress | None = None
        """None until it has first caught up."""
        self.settled_as_of = 0.0
        """What it wrote about spans stored before this moment lies within its cursor too."""
        self.ahead: dict[str, int] = {}
        """By project, a watermark that the consumer has reached by itself, past the cursor."""
        self.stopping = threading.Event()
        self._store, self._cursors = consumer.reader.store, cursors
        self._settings, self._upstream = settings, upstream
        self._started_at = self._saved_at = time.monotonic()
        self._saved = cursor
        self._quiet = _Delay(settings.quiet_seconds)
        self._root_wait = _Delay(settings.root_wait_seconds)
        self._thread = threading.Thread(target=self._run, name=consumer.name, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Wait for the step that is under way, and save the cursor."""
        self.stopping.set()
        self._thread.join()

    def reached(self, project: str | None) -> int:
        return max(self.cursor.rooted, self.ahead.get(project or "", 0))

    def pending(self, project: str, trace_ids: Collection[str]) -> set[str]:
        """Those of a project's traces that it has yet to hand over."""
        reader, (rooted, rootless) = self.consumer.reader, self.cursor
        now, among = self._store.watermark(), {project: set(trace_ids)}
        changed = reader.changed(rooted, now, among).get(project, set())
        waiting = reader.complete(rootless, rooted, now, rooted=False).get(project, set())
        return (changed | waiting) & among[project]

    def lag(self) -> float:
        """It has handled what was stored more than this many seconds ago, if that is complete."""
        if self.cursor.rooted >= self._store.watermark():
            return 0
        if self.progress:
            return time.monotonic() - self.progress.as_of
        since_cursor = (time.time_ns() - self.cursor.rooted) / 1e9 if self.cursor.rooted else 0
        # It has yet to vouch for any moment, and a small lag would read as if it had.
        return max(since_cursor, 1 + time.monotonic() - self._started_at)

    def _run(self) -> None:
        retry = _FIRST_RETRY_S
        while not self.stopping.is_set():
            began_at = time.monotonic()
            try:
                ready = self._ready()
                with lagging_reads():  # They see all up to `ready`, and the rest is a later change.
                    has_backlog = self._round(ready)
            except Exception as fault:
                self._note_failure(fault)
                self.stopping.wait(retry)
                retry = min(retry * 2, _LONGEST_RETRY_S)
            else:
                self.error, retry = None, _FIRST_RETRY_S
                self._rest(time.monotonic() - began_at, has_backlog)
        with suppress(SpanmillError):  # An older cursor only repeats some work.
            self._save(self.cursor)

    def _rest(self, worked: float, has_backlog: bool) -> None:
        """Wait for the next round, and for as long after as a burst keeps the process busy."""
        consumer = self.consumer
        interval = consumer.interval_seconds or self._settings.interval_seconds
        deadline = self.progress.as_of + consumer.most_lag_seconds if self.progress else 0
        rest = min(worked * consumer.rest_per_work, deadline - time.monotonic())
        rest = max(rest, 0 if has_backlog else interval)
        sample = min(rest, _BUSY_SAMPLE_S)
        self.stopping.wait(rest - sample)
        while sample > 0 and self._stays_busy(sample):
            sample = min(_BUSY_SAMPLE_S, deadline - time.monotonic())

    def _stays_busy(self, seconds: float) -> bool:
        """Waits that long, and tells whether the rest of the process worked hard meanwhile."""
        before = time.process_time()
        return (
            not self.stopping.wait(seconds) and time.process_time() - before > _BUSY_CORES * seconds
        )

    def _round(self, ready: Progress) -> bool:
        """Take a step, and return whether more is waiting."""
        if max(self.cursor) > ready.watermark:  # On ClickHouse each look costs two queries.
            self._rewind_to(self._store.watermark())
        if self.consumer.waits:
            # What the wall clock shows to be old need not wait again after a restart.
            old = time.time_ns() - round(self._settings.root_wait_seconds * 1e9)
            waited, ready = self._root_wait.behind(ready), self._quiet.behind(ready)
            due = min(max(old, waited.watermark), ready.watermark)
            has_backlog = self._step("rootless", due)
        else:
            has_backlog = False
        if self._step("rooted", ready.watermark):
            has_backlog = True
        elif ready.as_of and not has_backlog:
            self.settled_as_of = self.progress.as_of if self.progress else 0
            self.progress = ready
        if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self._save(self.cursor)
        return has_backlog

    def _ready(self) -> Progress:
        """How far it may read."""
        if self._upstream:
            as_of = self._upstream.settled_as_of
            return Progress(self._upstream.reached(self.consumer.reader.project), as_of)
        as_of = time.monotonic()
        return Progress(self._store.watermark(), as_of)

    def _step(self, part: str, until: int) -> bool:
        """Move one part of the cursor towards `until`, and return whether it stopped short."""
        consumer, after = self.consumer, getattr(self.cursor, part)
        if after >= until:
            return False
        end = consumer.reader.step_end(after, until, consumer.step_spans)
        if consumer.waits:
            now = self._store.watermark()
            traces = consumer.reader.complete(after, end, now, rooted=part == "rooted")
            cursor = self.cursor._replace(**{part: end})
        else:
            after = min(self.cursor)
            traces, cursor = consumer.reader.changed(after, end), Cursor(end, end)
        self._hand_over(traces, after, end, cursor)
        self.cursor = cursor
        return end < until

    def _hand_over(self, traces: TraceIds, after: int, until: int, cursor: Cursor) -> None:
        for number, (project, trace_ids) in enumerate(traces.items(), 1):
            reached = cursor if number == len(traces) else self.cursor
            save = partial(self._cursors.save, self.consumer.name, reached)
            changes = Changes(self._store, project, trace_ids, after, until, save, self.stopping)
            self.consumer.handle(changes)

    def _rewind_to(self, watermark: int) -> None:
        """When the store's clock goes back, new writes land below the cursor."""
        if (ahead := max(self.cursor) - watermark) > 0:
            place = watermark - min(ahead, _MOST_REWIND_NS)
            self.cursor = Cursor(*(min(part, place) for part in self.cursor))
            self.ahead.clear()
            self._quiet = _Delay(self._settings.quiet_seconds)
            self._root_wait = _Delay(self._settings.root_wait_seconds)
            log.warning(
                "The span store's clock went back by %.0f s, so %s reads that time again.",
                ahead / 1e9,
                self.consumer.name,
            )

    def _save(self, cursor: Cursor) -> None:
        if cursor != self._saved:
            self._cursors.save(self.consumer.name, cursor)
        self._saved, self._saved_at = cursor, time.monotonic()

    def _note_failure(self, fault: Exception) -> None:
        if self.stopping.is_set():
            return
        if isinstance(fault, SpanmillError):
            error = f"{fault} {getattr(fault, 'hint', '')}".strip()
        else:
            # Its message might quote a span, and `error` is shown to anyone who may read status.
            error = f"Unexpected {type(fault).__name__}. The server's log has the details."
        if error != self.error:
            details = None if isinstance(fault, SpanmillError) else fault
            log.warning("%s is failing: %s", self.consumer.name, error, exc_info=details)
        self.error = error
