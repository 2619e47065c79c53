"""Creating, changing and running judges."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import resources
from sqlite3 import Connection
from typing import cast

import msgspec

from collector.analysis.selection import iso_time
from collector.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    SpanmillError,
    not_found,
)
from collector.follow.followers import Followers
from collector.query.prices import Prices
from collector.store.finder import SpanFinder
from curation.contract.judges import (
    JudgeAccuracy,
    JudgeChanges,
    JudgeCheck,
    JudgeCheckRequest,
    JudgeDefinition,
    JudgeInfo,
    JudgeLabel,
    JudgePreview,
    JudgePreviewRequest,
    JudgeStatus,
    JudgeVerdict,
)
from curation.judges import trials
from curation.judges.grading import Grader, Rubric
from curation.judges.queue import JudgeQueue
from curation.judges.records import StoredJudge, calls_left, counts_of, select_judges
from curation.judges.runner import JudgeRunner, JudgeTools
from curation.judges.verdicts import newest_verdicts
from curation.models.service import Models
from curation.promotion.settings import PromotionSettings
from curation.prompts.service import Prompts
from curation.signals.service import Signals

MAX_JUDGES = 50


class Judges:
    def __init__(
        self,
        finder: SpanFinder,
        followers: Followers,
        signals: Signals,
        prompts: Prompts,
        models: Models,
        prices: Prices,
        masking: PromotionSettings,
    ) -> None:
        self._database = database = prompts.database
        database.create_tables((resources.files(__package__) / "tables.sql").read_text())
        with database.read() as db:
            (secret,) = db.execute("SELECT secret FROM judge_secret").fetchone()
        self._grader = Grader(models, prompts, prices, masking, secret)
        self._tools = JudgeTools(database, finder, followers, self._grader)
        self._finder, self._followers, self._signals = finder, followers, signals
        self._runners: dict[int, JudgeRunner] = {}
        self._editing = threading.Lock()

    def start(self, declared: Sequence[JudgeDefinition]) -> None:
        """`declared` are the configuration's. One that has left it is deleted."""
        for name, times in Counter(definition.name for definition in declared).items():
            if times > 1:
                raise InvalidInputError(f"The configuration declares the judge {name!r} twice.")
        stored = {judge.name: judge for judge in self._stored()}
        for definition in declared:
            self._check_spans_and_name(definition)
            with self._database.write() as db:
                if judge := stored.pop(definition.name, None):
                    is_new = definition != judge.definition
                    self._replace(db, judge, definition, is_new and definition.backfill, True)
                else:
                    self._insert(db, definition, from_config=True)
        for judge in stored.values():
            if judge.from_config:
                with self._database.write() as db:
                    self._remove(db, judge)
        for judge in self._stored():
            self._run(judge.name)

    def stop(self) -> None:
        with self._editing:
            while self._runners:
                self._runners.popitem()[1].stop()

    def all(self, project: str | None = None) -> list[JudgeInfo]:
        stored = self._stored()
        return [self._info(j) for j in stored if project in (None, j.definition.project)]

    def get(self, name: str) -> JudgeInfo:
        return self._info(self._find(name))

    def warnings(self) -> list[str]:
        """For the server's status, which lists failing followers by itself."""
        stored = [judge for judge in self._stored() if not judge.paused]
        errors = {j.name: runner.error for j in stored if (runner := self._runners.get(j.id))}
        with self._database.read() as db:
            spent = [judge.name for judge in stored if not calls_left(db, judge)]
        return [
            *(f"The judge {name!r} is failing: {error}" for name, error in errors.items() if error),
            *(f"The judge {name!r} has reached a daily limit." for name in spent),
        ]

    def create(self, definition: JudgeDefinition) -> JudgeInfo:
        self._check_spans_and_name(definition)
        self._check_model(definition)
        with self._editing:
            names = [judge.name for judge in self._stored()]
            if definition.name in names:
                raise ConflictError(f"There is already a judge named {definition.name!r}.")
            if len(names) >= MAX_JUDGES:
                raise ConflictError(f"A server can have {MAX_JUDGES} judges. Delete one first.")
            with self._database.write() as db:
                self._insert(db, definition, from_config=False)
            self._run(definition.name)
            return self.get(definition.name)

    def update(self, name: str, changes: JudgeChanges) -> JudgeInfo:
        """Raises pydantic's error for a bad field. Only `backfill` has old spans judged again."""
        with self._stopped(name) as judge:
            _check_editable(judge)
            old = judge.definition
            # Criteria replace a prompt, and the other way round.
            cleared = (
                {"criteria": None, "prompt": None} if {"criteria", "prompt"} & {*changes} else {}
            )
            new = JudgeDefinition.model_validate({**old.model_dump(), **cleared, **changes})
            if (new.name, new.project) != (old.name, old.project):
                raise InvalidInputError("A judge keeps its name and project. Create another.")
            self._check_spans_and_name(new)
            self._check_model(new)
            with self._database.write() as db:
                self._replace(db, judge, new, new.backfill and "backfill" in changes, False)
        return self.get(name)

    def pause(self, name: str) -> JudgeInfo:
        with self._stopped(name) as judge, self._database.write() as db:
            db.execute("UPDATE judges SET paused = 1 WHERE id = ?", [judge.id])
        return self.get(name)

    def resume(self, name: str) -> JudgeInfo:
        """It goes on with what arrived meanwhile, and tries again where it had failed."""
        with self._stopped(name) as judge, self._database.write() as db:
            db.execute("UPDATE judges SET paused = 0 WHERE id = ?", [judge.id])
            JudgeQueue(self._database, judge).retry_all()
        return self.get(name)

    def delete(self, name: str) -> None:
        """Its verdicts stay on their spans."""
        with self._stopped(name) as judge, self._database.write() as db:
            _check_editable(judge)
            self._remove(db, judge)

    def verdicts(self, name: str, label: JudgeLabel | None, limit: int) -> list[JudgeVerdict]:
        return newest_verdicts(self._finder, self._find(name).definition, label, limit)

    def preview(self, request: JudgePreviewRequest) -> JudgePreview:
        return trials.preview(self._tools, request)

    def check(self, name: str, request: JudgeCheckRequest) -> JudgeCheck:
        judge = self._find(name)
        record = msgspec.json.encode(trials.check(self._tools, judge.definition, request)).decode()
        with self._database.write() as db:
            db.execute("UPDATE judges SET last_check = ? WHERE id = ?", (record, judge.id))
        return self.last_check(name)

    def last_check(self, name: str) -> JudgeCheck:
        judge = self._find(name)
        if not judge.last_check:
            raise NotFoundError(f"Nobody has checked the judge {name!r} yet.")
        record = msgspec.json.decode(judge.last_check, type=trials.CheckRecord)
        found = trials.disagreements(self._tools, judge.definition, record)
        return {**_accuracy(record, self._rubric(judge)), "disagreements": found}

    def _stored(self) -> list[StoredJudge]:
        with self._database.read() as db:
            return select_judges(db)

    def _find(self, name: str) -> StoredJudge:
        by_name = {judge.name: judge for judge in self._stored()}
        if name not in by_name:
            raise not_found("judge", name, by_name)
        return by_name[name]

    def _rubric(self, judge: StoredJudge) -> Rubric | None:
        with suppress(SpanmillError):  # Its prompt or provider may have gone.
            return self._grader.rubric(judge.definition)
        return None

    def _info(self, judge: StoredJudge) -> JudgeInfo:
        runner, rubric = self._runners.get(judge.id), self._rubric(judge)
        # In the order of the work, so that the counts are final once it has stopped or is done.
        with self._database.read() as db:
            is_spent = not calls_left(db, judge) and not (runner and runner.is_asking)
        status: JudgeStatus = "over_budget" if is_spent else "active"
        lag = runner.follower.lag() if runner else 0
        waiting, given_up = JudgeQueue(self._database, judge).sizes()
        error = (runner.follower.error or runner.error) if runner else None
        warnings = []
        try:
            self._check_model(judge.definition)
            self._finder.project(judge.definition.project)
        except NotFoundError as problem:
            warnings.append(f"{problem} The judge waits for it.")
        except InvalidInputError as problem:
            error = str(problem)
        with self._database.read() as db:
            today, total = (counts_of(db, judge.id, only_today) for only_today in (True, False))
        if rubric and today["passed"] + today["failed"] and today["cost"] is None:
            warnings.append(trials.unpriced(rubric))
        record = judge.last_check and msgspec.json.decode(judge.last_check, type=trials.CheckRecord)
        state = {
            "status": "paused" if judge.paused else "failing" if error else status,
            "error": error,
            "warnings": warnings,
            "from_config": judge.from_config,
            "created_at": iso_time(judge.created_at),
            "today": today,
            "total": total,
            "waiting": waiting,
            "given_up": given_up,
            "lag_seconds": lag,
            "check": _accuracy(record, rubric) if record else None,
        }
        return cast(JudgeInfo, {"name": judge.name} | judge.definition.model_dump() | state)

    def _check_spans_and_name(self, definition: JudgeDefinition) -> None:
        self._finder.filter(definition.project, definition.where)
        for signal in self._signals.all(definition.project):
            if signal["name"] == definition.name and signal["kind"] != "other":
                raise ConflictError(f"A signal is named {definition.name!r}. Choose another name.")

    def _check_model(self, definition: JudgeDefinition) -> None:
        provider = self._grader.rubric(definition).chat.provider
        if problem := self._grader.models.providers.get(provider).problem():
            raise InvalidInputError(problem)

    def _insert(self, db: Connection, definition: JudgeDefinition, from_config: bool) -> None:
        db.execute(
            "INSERT INTO judges (name, definition, from_config, created_at) VALUES (?, ?, ?, ?)",
            (definition.name, definition.model_dump_json(), from_config, time.time_ns()),
        )
        self._begin(db, self._find(definition.name), definition.backfill)

    def _replace(
        self,
        db: Connection,
        judge: StoredJudge,
        new: JudgeDefinition,
        backfill: bool,
        from_config: bool,
    ) -> None:
        old, queue = judge.definition, JudgeQueue(self._database, judge)
        db.execute(
            "UPDATE judges SET definition = ?, from_config = ? WHERE id = ?",
            (new.model_dump_json(), from_config, judge.id),
        )
        if backfill or new.project != old.project or (judge.backfills and not new.backfill):
            queue.clear()
            self._begin(db, judge, backfill)
        elif new != old:
            queue.retry_all()

    def _begin(self, db: Connection, judge: StoredJudge, backfill: bool) -> None:
        now = self._followers.store.watermark()
        self._followers.reset(judge.cursor_name, backfill)
        query = "UPDATE judges SET live_after = ?, backfills = ? WHERE id = ?"
        db.execute(query, (now, backfill, judge.id))
        if backfill:  # It comes to those spans again.
            db.execute("UPDATE judge_days SET skipped = 0 WHERE judge_id = ?", [judge.id])

    def _remove(self, db: Connection, judge: StoredJudge) -> None:
        db.execute("DELETE FROM judges WHERE id = ?", [judge.id])
        self._followers.cursors.delete(judge.cursor_name)

    def _run(self, name: str) -> None:
        for judge in self._stored():
            if judge.name == name and not judge.paused:
                self._runners[judge.id] = JudgeRunner(judge, self._tools)

    @contextmanager
    def _stopped(self, name: str) -> Iterator[StoredJudge]:
        """Change a judge while it is not running, so that no work straddles the change."""
        with self._editing:
            judge = self._find(name)
            if runner := self._runners.pop(judge.id, None):
                runner.stop()
            try:
                yield judge
            finally:
                self._run(name)


def _accuracy(record: trials.CheckRecord, rubric: Rubric | None) -> JudgeAccuracy:
    return {**record.accuracy, "stale": not rubric or rubric.revision != record.revision}


def _check_editable(judge: StoredJudge) -> None:
    if judge.from_config:
        raise ConflictError(
            f"The judge {judge.name!r} is declared in the configuration. "
            "Change it there, or pause it."
        )
