"""Runs one judge. A follower queues the spans that match, and a worker asks the model about them.

The queue and the follower's cursor are saved in one transaction, so a crash leaves no gap. A span
that has its verdict is never asked about again, so a crash repeats only the calls in flight.
"""

import asyncio
import logging
import threading
from contextlib import suppress
from dataclasses import dataclass

from collector.errors import SpanmillError, UnavailableError
from collector.follow.changes import ChangeKind, ChangeReader, Changes
from collector.follow.follower import Consumer
from collector.follow.followers import Followers
from collector.query.language.parse import all_of, expr
from collector.query.select import Query
from collector.store.finder import SpanFinder
from collector.store.interface import Annotation
from curation.database import Database
from curation.judges.cases import Case, read_cases
from curation.judges.grading import Graded, Grader, Rubric
from curation.judges.queue import JudgeQueue, QueuedSpan
from curation.judges.records import (
    StoredJudge,
    add_to_today,
    calls_left,
    counts_of,
    uncount_verdict,
)
from curation.judges.verdicts import judged_spans, save_verdict, stored_verdicts
from curation.promotion.sampling import draw

log = logging.getLogger(__name__)

_BATCH = 32
_IDLE_S = 1
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60


@dataclass(frozen=True)
class JudgeTools:
    """The services that all judges share."""

    database: Database
    finder: SpanFinder
    followers: Followers
    grader: Grader


class JudgeRunner:
    def __init__(self, judge: StoredJudge, tools: JudgeTools) -> None:
        self._judge, self._tools = judge, tools
        self._queue = JudgeQueue(tools.database, judge)
        self._stopping, self._queued = threading.Event(), threading.Event()
        self._loop = asyncio.new_event_loop()
        self._calls: asyncio.Task[None] | None = None
        self._is_troubled = False
        self.error: str | None = None
        """Why its latest attempt gave no verdict."""
        self.is_asking = False
        """A batch is under way, so calls may be counted whose verdicts are not yet stored."""
        reader = ChangeReader(tools.followers.store, judge.definition.project, self._kinds())
        self.follower = tools.followers.run(Consumer(judge.cursor_name, self._enqueue, reader))
        self._worker = threading.Thread(target=self._work, name=judge.cursor_name, daemon=True)
        self._worker.start()

    def stop(self) -> None:
        """Calls in flight are abandoned, and their spans stay in the queue."""
        self._stopping.set()
        self._queued.set()
        self._loop.call_soon_threadsafe(lambda: self._calls and self._calls.cancel())
        self.follower.stop()
        self._worker.join()
        self._loop.close()

    def _kinds(self) -> set[ChangeKind]:
        """A filter on feedback or signals can come to match a span long after it arrived."""
        kinds: set[ChangeKind] = {"spans"}
        with suppress(SpanmillError):  # It will fail again, and say so, when it has work.
            definition = self._judge.definition
            parsed = self._tools.finder.filter(definition.project, definition.where)
            kinds |= {"annotations"} if parsed.reads_annotations else set()
            kinds |= {"signals"} if parsed.reads_signals else set()
        return kinds

    def _enqueue(self, changes: Changes) -> None:
        judge, finder = self._judge, self._tools.finder
        live = None if judge.backfills else expr("arrival > after", after=judge.live_after)
        where = all_of(changes.spans, live, judged_spans(finder, judge.definition))
        columns = {name: expr(name) for name in ("trace_id", "span_id", "start_time", "arrival")}
        rows = finder.select(Query(changes.project, where, columns))
        sampled = [
            row
            for row in zip(*rows.to_pydict().values(), strict=True)
            if draw(0, f"{judge.name}:{row[0]}:{row[1]}") < judge.definition.rate
        ]
        if sampled:
            with self._tools.database.write():
                self._queue.add(sampled)
                changes.save()
            self._queued.set()

    def _work(self) -> None:
        pause = _FIRST_PAUSE_S
        while not self._stopping.is_set():
            self._queued.clear()
            self._is_troubled, had_work = False, True
            try:
                had_work = self._judge_a_batch()
            except asyncio.CancelledError:
                break
            except SpanmillError as error:
                self._is_troubled, self.error = True, str(error)
            except Exception:
                log.exception("The judge %r failed.", self._judge.name)
                self._is_troubled, self.error = True, "It crashed. The server's log has the cause."
            if self._is_troubled:
                self._stopping.wait(pause)
                pause = min(pause * 2, _LONGEST_PAUSE_S)
            elif had_work:
                pause = _FIRST_PAUSE_S
            elif not self._stopping.is_set():
                self._queued.wait(_IDLE_S)
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.run_until_complete(self._loop.shutdown_default_executor())

    def _judge_a_batch(self) -> bool:
        """Returns whether there was anything to do."""
        with self._tools.database.read() as db:
            # The day's first call goes alone, to show how many the budget allows. So does the
            # first after a failure.
            has_called = counts_of(db, self._judge.id, only_today=True)["calls"]
            is_careful = not has_called or self.error
            room = min(calls_left(db, self._judge), 1 if is_careful else _BATCH)
        if not (due := self._queue.due(room)):
            return False
        rubric = self._tools.grader.rubric(self._judge.definition)
        self.is_asking = True
        try:
            self._ask(due, rubric)
        except Exception:
            for span in due:  # Or one span that cannot be read would hold up all the others.
                self._queue.postpone(span, refused=False)
            raise
        finally:
            self.is_asking = False
        return True

    def _ask(self, due: list[QueuedSpan], rubric: Rubric) -> None:
        queued = {span.key: span for span in due}
        span_ids = [span.key[1] for span in due]
        stored = stored_verdicts(self._tools.finder, self._judge.definition, span_ids)

        def take(graded: Graded) -> bool:
            key = graded.case.key
            return self._take(graded, queued[key], rubric, stored.get(key[1]))

        if cases := self._unjudged(due, rubric, stored):
            self._calls = self._loop.create_task(self._tools.grader.grade(rubric, cases, take))
            self._loop.run_until_complete(self._calls)

    def _unjudged(
        self, due: list[QueuedSpan], rubric: Rubric, stored: dict[str, Annotation]
    ) -> list[Case]:
        """The cases to ask about. The other spans leave the queue."""
        judge, tools = self._judge, self._tools

        def needs_verdict(span: QueuedSpan) -> bool:
            if not (verdict := stored.get(span.key[1])):
                return True
            was_asked_again = span.arrival <= judge.live_after
            return was_asked_again and verdict.metadata.get("revision") != rubric.revision

        # The filter may have been changed since they were queued.
        queued = expr("arrival in ids", ids=[span.arrival for span in due])
        where = all_of(queued, judged_spans(tools.finder, judge.definition))
        matches = set(tools.finder.locate(judge.definition.project, where)["arrival"].to_pylist())
        keys = [span.key for span in due if span.arrival in matches and needs_verdict(span)]
        found = read_cases(tools.finder, judge.definition.project, keys)
        found = [case for case in found if not tools.grader.is_a_judges_call(case)]
        cases = [case for case in found if case.has_content]
        if len(cases) < len(due):
            kept = {case.key for case in cases}
            with tools.database.write() as db:
                self._queue.remove(span for span in due if span.key not in kept)
                add_to_today(db, judge.id, skipped=len(found) - len(cases))
        return cases

    def _take(
        self, graded: Graded, span: QueuedSpan, rubric: Rubric, earlier: Annotation | None
    ) -> bool:
        """Store a result, and return whether to go on with the batch."""
        judge, tools = self._judge, self._tools
        with tools.database.write() as db:  # First, so that no later fault hides what was spent.
            add_to_today(db, judge.id, calls=graded.was_paid, cost=graded.cost)
        # A paid verdict is held until the span store takes it.
        while graded.label:
            try:
                save_verdict(tools.followers.store, judge.definition, rubric, graded)
                break
            except UnavailableError as error:
                self.error = str(error)
                if self._stopping.wait(_IDLE_S):
                    return False
        with tools.database.write() as db:
            if earlier and graded.label:
                uncount_verdict(db, judge, earlier)
            add_to_today(db, judge.id, passed=graded.label == "pass", failed=graded.label == "fail")
            if graded.label:
                self._queue.remove([span])
            else:
                self._queue.postpone(span, graded.refused)
            has_room = calls_left(db, judge) > 0
        self.error = graded.error
        self._is_troubled = bool(graded.error and not graded.refused)
        return has_room and not self._is_troubled
