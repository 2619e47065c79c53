"""Saved promotions that keep running."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from sqlite3 import Connection
from typing import Any

from collector.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    not_found,
)
from collector.follow.follower import Follower
from collector.follow.followers import Followers
from collector.query.language.parse import all_of, expr, signals_named_in
from curation.contract.promotions import RuleDefinition
from curation.datasets.content import checked_name
from curation.promotion.promoter import Promoter
from curation.promotion.settings import PromotionSettings
from curation.rules.job import RuleJob
from curation.rules.records import TABLES, Origin, Rule, Run, select_rules, select_runs

log = logging.getLogger(__name__)


class Rules:
    def __init__(
        self, promoter: Promoter, followers: Followers, settings: PromotionSettings
    ) -> None:
        self._database, self._finder = promoter.datasets.database, promoter.finder
        self._database.create_tables(TABLES)
        self._promoter, self._followers, self._settings = promoter, followers, settings
        self._running: dict[int, Follower] = {}
        self._editing = threading.Lock()

    def start(self) -> None:
        """They stop with the other followers."""
        self._declare()
        for rule in self.all():
            self._run(rule.id)

    def all(self, dataset_id: int | None = None) -> list[Rule]:
        """By name."""
        with self._database.read() as db:
            rules = select_rules(db)
        return [self._with_error(rule) for rule in rules if dataset_id in (None, rule.dataset_id)]

    def stranded(self) -> list[Rule]:
        """Those whose dataset was deleted, and which so have no page of their own."""
        return [rule for rule in self.all() if rule.error == rule.lost_dataset]

    def get(self, name: str) -> Rule:
        with self._database.read() as db:
            for rule in select_rules(db, name):
                return self._with_error(rule)
        raise not_found("rule", name, [rule.name for rule in self.all()])

    def history(self, name: str, before: int | None = None, limit: int = 100) -> list[Run]:
        """Newest first: the runs with an id below `before`."""
        with self._database.read() as db:
            return select_runs(db, self.get(name), before, limit)

    def lag(self, rule: Rule) -> float:
        """In seconds. 0 when it has dealt with all that is stored, or does not run."""
        follower = self._running.get(rule.id)
        return follower.lag() if follower and rule.runs else 0

    def lags(self) -> dict[str, float]:
        return {rule.name: self.lag(rule) for rule in self.all() if rule.runs}

    def warnings(self, rule: Rule) -> list[str]:
        """What may keep a rule from adding what was meant."""
        try:
            return [*rule.losses, *self.check(rule.definition)]
        except InvalidInputError as error:
            return [*rule.losses, str(error)]

    def check(self, definition: RuleDefinition) -> list[str]:
        """Raises for a rule that could not run, and returns warnings about one that can."""
        parsed, detector = self._promoter.plan(definition).filter, self._finder.detector
        try:
            self._finder.project(definition.project)
        except NotFoundError as error:
            return [f"{error} The rule waits for its first span."]
        names = signals_named_in(parsed.condition) if parsed.condition else set()
        return [
            *parsed.warnings,
            *(detector.check_names(definition.project, names) if detector else ()),
        ]

    def create(self, definition: RuleDefinition) -> Rule:
        """Its dataset is created too, if need be."""
        self.check(definition)
        # Or it would take the signals of spans stored just before it for news.
        self._finder.catch_up(definition.project)
        with self._editing:
            with self._database.write() as db:
                rule_id = self._insert(db, definition, "api")
            self._run(rule_id)
        return self.get(definition.name)

    def update(self, name: str, changes: Mapping[str, Any]) -> Rule:
        """`changes` holds fields of `RuleDefinition`. Raises pydantic's error for a bad one."""
        with self._stopped(name) as (db, rule):
            _check_editable(rule)
            definition = RuleDefinition.model_validate({**rule.definition.model_dump(), **changes})
            self.check(definition)
            self._replace(db, rule, definition, "api")
        return self.get(definition.name)

    def pause(self, name: str) -> Rule:
        with self._stopped(name) as (db, rule):
            db.execute("UPDATE rules SET paused = 1 WHERE id = ?", [rule.id])
        return self.get(name)

    def resume(self, name: str) -> Rule:
        """It catches up on what arrived meanwhile. A dataset that was deleted is made anew."""
        with self._stopped(name) as (db, rule):
            db.execute("UPDATE rules SET paused = 0 WHERE id = ?", [rule.id])
            origin: Origin = "api" if rule.origin == "retired" else rule.origin
            self._replace(db, rule, rule.definition, origin)
        return self.get(name)

    def delete(self, name: str) -> None:
        """The examples that it added stay."""
        with self._stopped(name) as (db, rule):
            _check_editable(rule)
            db.execute("DELETE FROM rules WHERE id = ?", [rule.id])
            self._followers.cursors.delete(rule.cursor_name)

    def unread(self, project: str, trace_ids: Collection[str]) -> set[str]:
        """The traces among these that an active rule has yet to read, which retention spares."""
        active = (rule for rule in self._of_project(project) if rule.status == "active")
        followers = filter(None, (self._running.get(rule.id) for rule in active))
        return set().union(*(follower.pending(project, trace_ids) for follower in followers))

    @contextmanager
    def counting_missed(self, project: str, trace_ids: Collection[str]) -> Iterator[None]:
        """Around retention: note the matches that go before a rule that is not active read them."""
        missed = []
        for rule in self._of_project(project):
            if rule.status != "active":
                unread = expr(
                    "updated_at > at and trace_id in ids", at=self._place(rule), ids=trace_ids
                )
                try:
                    matches = self._promoter.plan(rule.definition).filter.condition
                except InvalidInputError:
                    matches = None
                if count := self._finder.count(project, all_of(unread, matches)):
                    missed.append((rule, count))
        yield
        for rule, count in missed:
            log.warning(
                "Retention removed %d spans that the rule %r had not read.", count, rule.name
            )
            with self._database.write() as db:
                db.execute("UPDATE rules SET missed = missed + ? WHERE id = ?", (count, rule.id))

    def _of_project(self, project: str) -> list[Rule]:
        return [rule for rule in self.all() if rule.definition.project == project]

    def _place(self, rule: Rule) -> int:
        follower = self._running.get(rule.id)
        cursor = follower.cursor if follower else self._followers.cursors.load(rule.cursor_name)
        return cursor.rooted if cursor else 0

    def _with_error(self, rule: Rule) -> Rule:
        if not self._promoter.datasets.find(rule.dataset_id):
            return replace(rule, error=rule.lost_dataset)
        follower = self._running.get(rule.id)
        return replace(rule, error=follower.error) if follower else rule

    def _run(self, rule_id: int) -> None:
        with self._database.read() as db:
            rules = [rule for rule in select_rules(db) if rule.id == rule_id and rule.runs]
        for rule in rules:
            consumer = RuleJob(rule, self._promoter).consumer(self._settings.rule_interval_seconds)
            self._running[rule.id] = self._followers.run(consumer)

    @contextmanager
    def _stopped(self, name: str) -> Iterator[tuple[Connection, Rule]]:
        """Change a rule while it is not running, so that no work straddles the change."""
        with self._editing:
            rule_id = self.get(name).id
            if follower := self._running.get(rule_id):
                follower.stop()
            try:
                with self._database.write() as db:
                    yield db, self.get(name)
            finally:
                self._run(rule_id)
                if follower and self._running[rule_id] is follower:
                    del self._running[rule_id]

    def _declare(self) -> None:
        """A rule that left the configuration keeps its place, in case it comes back."""
        declared = self._settings.rules
        for name, times in Counter(definition.name for definition in declared).items():
            if times > 1:
                raise InvalidInputError(f"The configuration declares the rule {name!r} twice.")
        with self._database.write() as db:
            stored = {rule.name: rule for rule in select_rules(db)}
            db.execute("UPDATE rules SET origin = 'retired' WHERE origin = 'config'")
            for definition in declared:
                rule = stored.get(definition.name)
                if rule is None:
                    self._insert(db, definition, "config")
                elif rule.definition != definition:
                    self._replace(db, rule, definition, "config")
                else:
                    db.execute("UPDATE rules SET origin = 'config' WHERE id = ?", [rule.id])

    def _insert(self, db: Connection, definition: RuleDefinition, origin: Origin) -> int:
        self._check_unused(db, definition.name)
        dataset_id, text = self._dataset_id(definition.dataset), definition.model_dump_json()
        db.execute(
            """INSERT INTO rules (name, definition, dataset_id, origin, created_at)
               VALUES (?, ?, ?, ?, ?)""",
            (definition.name, text, dataset_id, origin, time.time_ns()),
        )
        [rule] = select_rules(db, definition.name)
        self._followers.reset(rule.cursor_name, definition.backfill)
        return rule.id

    def _replace(self, db: Connection, rule: Rule, new: RuleDefinition, origin: Origin) -> None:
        old, dataset_id, added = rule.definition, rule.dataset_id, rule.added
        if new.name != old.name:
            self._check_unused(db, new.name)
        if new.dataset != old.dataset or not self._promoter.datasets.find(dataset_id):
            dataset_id = self._dataset_id(new.dataset)
        if dataset_id != rule.dataset_id:
            added = 0
        selects_alike = new.model_copy(update={"name": old.name, "cap": old.cap}) == old
        if new.backfill and not (selects_alike and dataset_id == rule.dataset_id):
            self._followers.reset(rule.cursor_name, backfill=True)
        db.execute(
            """UPDATE rules SET name = ?, definition = ?, dataset_id = ?, origin = ?, added = ?
               WHERE id = ?""",
            (new.name, new.model_dump_json(), dataset_id, origin, added, rule.id),
        )

    def _check_unused(self, db: Connection, name: str) -> None:
        for other in select_rules(db, checked_name("rule name", name)):
            fills = f"It fills the dataset {other.definition.dataset!r}"
            gone = "" if self._promoter.datasets.find(other.dataset_id) else ", which was deleted"
            raise ConflictError(f"There is already a rule named {name!r}. {fills}{gone}.")

    def _dataset_id(self, name: str) -> int:
        datasets = self._promoter.datasets
        return (datasets.find(name) or datasets.create(name)).id


def _check_editable(rule: Rule) -> None:
    if rule.origin == "config":
        raise ConflictError(
            f"The rule {rule.name!r} is declared in the configuration. "
            "Change it there, or pause it."
        )
