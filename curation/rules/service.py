"""Saved promotions that keep running."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from sqlite3 import Connection
from typing import Any

from collector.errors import ConflictError, InvalidInputError, NotFoundError, not_found
from curation.contract.promotions import RuleDefinition
from curation.database import Database
from curation.datasets.content import checked_name
from curation.promotion.promoter import Promoter
from curation.promotion.settings import PromotionSettings
from curation.rules.records import TABLES, Origin, Rule, Run, select_rules, select_runs
from curation.rules.runner import RuleRunner


class Rules:
    def __init__(self, database: Database, promoter: Promoter, settings: PromotionSettings) -> None:
        database.create_tables(TABLES)
        self._database, self._promoter, self._declared = database, promoter, settings.rules
        self._runner = RuleRunner(database, promoter, settings.rule_interval_seconds)

    def start(self) -> None:
        self._declare()
        self._runner.start()

    def stop(self) -> None:
        self._runner.stop()

    def all(self, dataset_id: int | None = None) -> list[Rule]:
        """By name."""
        with self._database.read() as db:
            return [rule for rule in select_rules(db) if dataset_id in (None, rule.dataset_id)]

    def get(self, name: str) -> Rule:
        with self._database.read() as db:
            for rule in select_rules(db, name):
                return rule
        raise not_found("rule", name, [rule.name for rule in self.all()])

    def history(self, name: str, before: int | None = None, limit: int = 100) -> list[Run]:
        """Newest first: the runs with an id below `before`."""
        with self._database.read() as db:
            return select_runs(db, self.get(name), before, limit)

    def lag(self, rule: Rule) -> float:
        """In seconds. 0 when it has dealt with all that is stored, or does not run."""
        return self._runner.lag(rule)

    def lags(self) -> dict[str, float]:
        return {rule.name: self.lag(rule) for rule in self.all() if rule.runs}

    def check(self, definition: RuleDefinition) -> list[str]:
        """Raises for a rule that could not run, and returns warnings about one that can."""
        warnings = list(self._promoter.plan(definition).filter.warnings)
        try:
            self._promoter.finder.project(definition.project)
        except NotFoundError as error:
            return [f"{error} The rule waits for its first span."]
        return warnings

    def create(self, definition: RuleDefinition) -> Rule:
        """Its dataset is created too, if need be."""
        self.check(definition)
        with self._changing() as db:
            self._insert(db, definition, "api")
            return self.get(definition.name)

    def update(self, name: str, changes: Mapping[str, Any]) -> Rule:
        """`changes` holds fields of `RuleDefinition`. Raises pydantic's error for a bad one."""
        with self._changing() as db:
            rule = self._editable(name)
            definition = RuleDefinition.model_validate({**rule.definition.model_dump(), **changes})
            self.check(definition)
            self._replace(db, rule, definition, "api")
            return self.get(definition.name)

    def pause(self, name: str) -> Rule:
        with self._changing() as db:
            rule = self.get(name)
            query = "UPDATE rules SET paused = 1, cursor = ?, revision = revision + 1 WHERE id = ?"
            db.execute(query, (self._runner.cursor(rule), rule.id))
            return self.get(name)

    def resume(self, name: str) -> Rule:
        """It catches up on what arrived meanwhile. A dataset that was deleted is made anew."""
        with self._changing() as db:
            rule = self.get(name)
            db.execute("UPDATE rules SET paused = 0 WHERE id = ?", [rule.id])
            origin: Origin = "api" if rule.origin == "retired" else rule.origin
            self._replace(db, rule, rule.definition, origin)
            return self.get(name)

    def delete(self, name: str) -> None:
        """The examples that it added stay."""
        with self._changing() as db:
            db.execute("DELETE FROM rules WHERE id = ?", [self._editable(name).id])

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        with self._database.write() as db:
            yield db
        self._runner.reload()

    def _editable(self, name: str) -> Rule:
        rule = self.get(name)
        if rule.origin == "config":
            raise ConflictError(
                f"The rule {name!r} is declared in the configuration. Change it there, or pause it."
            )
        return rule

    def _declare(self) -> None:
        """A rule that left the configuration keeps its place, in case it comes back."""
        for name, times in Counter(definition.name for definition in self._declared).items():
            if times > 1:
                raise InvalidInputError(f"The configuration declares the rule {name!r} twice.")
        with self._database.write() as db:
            stored = {rule.name: rule for rule in select_rules(db)}
            db.execute("UPDATE rules SET origin = 'retired' WHERE origin = 'config'")
            for definition in self._declared:
                rule = stored.get(definition.name)
                if rule is None:
                    self._insert(db, definition, "config")
                elif rule.definition != definition:
                    self._replace(db, rule, definition, "config")
                else:
                    db.execute("UPDATE rules SET origin = 'config' WHERE id = ?", [rule.id])

    def _insert(self, db: Connection, definition: RuleDefinition, origin: Origin) -> None:
        self._check_unused(db, definition.name)
        cursor = 0 if definition.backfill else self._promoter.finder.store.watermark()
        dataset_id, text = self._dataset_id(definition.dataset), definition.model_dump_json()
        db.execute(
            """INSERT INTO rules (name, definition, dataset_id, origin, cursor, created_at)
               VALUES (?, ?, ?, ?, ?, ?)""",
            (definition.name, text, dataset_id, origin, cursor, time.time_ns()),
        )

    def _replace(self, db: Connection, rule: Rule, new: RuleDefinition, origin: Origin) -> None:
        old, dataset_id, added = rule.definition, rule.dataset_id, rule.added
        if new.name != old.name:
            self._check_unused(db, new.name)
        if new.dataset != old.dataset or not self._promoter.datasets.find(dataset_id):
            dataset_id = self._dataset_id(new.dataset)
        if dataset_id != rule.dataset_id:
            added = 0
        selects_alike = new.model_copy(update={"name": old.name, "cap": old.cap}) == old
        starts_over = new.backfill and not (selects_alike and dataset_id == rule.dataset_id)
        cursor = 0 if starts_over else self._runner.cursor(rule)
        db.execute(
            """UPDATE rules SET name = ?, definition = ?, dataset_id = ?, origin = ?, cursor = ?,
               added = ?, error = NULL, revision = revision + 1 WHERE id = ?""",
            (new.name, new.model_dump_json(), dataset_id, origin, cursor, added, rule.id),
        )

    def _check_unused(self, db: Connection, name: str) -> None:
        if select_rules(db, checked_name("rule name", name)):
            raise ConflictError(f"There is already a rule named {name!r}.")

    def _dataset_id(self, name: str) -> int:
        datasets = self._promoter.datasets
        return (datasets.find(name) or datasets.create(name)).id
