"""Creating, changing and listing alerts."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from collector.analysis.selection import iso_time
from collector.errors import ConflictError, InvalidInputError, NotFoundError, not_found
from collector.follow.follower import Follower
from collector.follow.followers import Followers
from collector.store.finder import SpanFinder
from curation.alerts.outbox import Outbox
from curation.alerts.records import TABLES, Alert, select_alerts, select_deliveries
from curation.alerts.settings import DeclaredAlert
from curation.alerts.slack import is_slack
from curation.alerts.watch import Watch
from curation.alerts.webhook import new_secret
from curation.alerts.wording import PageAddress, Wording, condition_in_words
from curation.contract.alerts import AlertDefinition, AlertInfo, AlertMessage, NewAlert, Webhook
from curation.database import Database
from curation.promotion.settings import PromotionSettings


class Alerts:
    def __init__(
        self,
        declared: Sequence[DeclaredAlert],
        database: Database,
        finder: SpanFinder,
        followers: Followers,
        masking: PromotionSettings,
        page: PageAddress,
    ) -> None:
        database.create_tables(TABLES)
        self._database, self._finder = database, finder
        self._followers, self._wording = followers, Wording(database, finder, masking, page)
        self._outbox = Outbox(database, self._wording, self.all)
        self._declared = {each.name: each for each in declared}
        self._addresses = {each.name: each.destination().webhook for each in declared}
        if len(self._declared) < len(declared):
            raise InvalidInputError("The configuration declares two alerts of one name.")
        self._running: dict[int, Follower] = {}
        self._editing = threading.Lock()

    def start_watching(self) -> None:
        """The watches stop with the other followers."""
        self._declare()
        for alert in self.all():
            self._run(alert.id)

    def start_sending(self, server_url: str) -> None:
        """Messages wait for this, since their links need the server's address."""
        self._wording.server_url = server_url.rstrip("/")
        self._outbox.start()

    def stop_sending(self) -> None:
        self._outbox.stop()

    def all(self) -> list[Alert]:
        """By name."""
        with self._database.read() as db:
            return [
                replace(a, webhook=self._addresses.get(a.name, a.webhook))
                for a in select_alerts(db)
            ]

    def get(self, name: str) -> Alert:
        alerts = {alert.name: alert for alert in self.all()}
        if name not in alerts:
            raise not_found("alert", name, alerts)
        return alerts[name]

    def info(self, alert: Alert) -> AlertInfo:
        """All that any reader may know of it, which leaves out its address and its secret."""
        follower = self._running.get(alert.id)
        lag = follower.lag() if follower else 0  # First, so that the rest is at least as new.
        with self._database.read() as db:
            fired = select_deliveries(db, "alert_id = ? AND NOT is_test", alert.id, limit=1)
        try:
            warnings = self._check(alert.definition)
        except (InvalidInputError, NotFoundError) as problem:
            warnings = [str(problem)]
        error = (follower.error if follower else None) or self.delivery_error(alert)
        state = {
            "condition": condition_in_words(alert.definition),
            "format": alert.format,
            "status": "paused" if alert.paused else "failing" if error else "active",
            "error": error,
            "warnings": warnings,
            "lag_seconds": lag,
            "from_config": alert.name in self._declared,
            "created_at": iso_time(alert.created_at),
            "last_fired_at": iso_time(fired[0].created_at) if fired else None,
        }
        return cast(AlertInfo, alert.definition.model_dump() | state)

    def delivery_error(self, alert: Alert) -> str | None:
        with self._database.read() as db:
            row = db.execute(
                """SELECT error FROM alert_messages WHERE alert_id = ? AND attempts
                   ORDER BY last_attempt_at DESC LIMIT 1""",
                [alert.id],
            ).fetchone()
        return row[0] if row else None

    def history(
        self, name: str, before: int | None, limit: int
    ) -> tuple[list[AlertMessage], int | None]:
        """A page of its messages, newest first, and what to pass as `before` for the next."""
        where, alert = "alert_id = ?1 AND (?2 IS NULL OR id < ?2)", self.get(name)
        with self._database.read() as db:
            found = select_deliveries(db, where, alert.id, before, limit=limit + 1)
        following = found[limit - 1].id if len(found) > limit else None
        return list(map(self._wording.message, found[:limit])), following

    def create(self, new: NewAlert) -> Alert:
        """It watches what arrives from now on."""
        definition = _definition_of(new)
        self._check(definition)
        with self._editing:
            with self._database.write() as db:
                alert_id = self._insert(db, definition, new)
            self._run(alert_id)
        return self.get(new.name)

    def update(self, name: str, changes: Mapping[str, Any]) -> Alert:
        """`changes` holds fields of `AlertDefinition`. Raises pydantic's error for a bad one."""
        old = self._editable(name).definition.model_dump()
        if changes.get("on", old["on"]) != old["on"]:
            old |= {"above": None, "among": ""}  # They mean something else to each trigger.
        definition = AlertDefinition.model_validate(old | dict(changes))
        self._check(definition)
        with self._stopped(name) as (db, alert):
            self._redefine(db, alert, definition)
        return self.get(definition.name)

    def set_webhook(self, name: str, destination: Webhook) -> Alert:
        """The signing secret changes too, since the old receiver knows it."""
        with self._database.write() as db:
            alert = self._editable(name)
            db.execute(
                "UPDATE alerts SET webhook = ?, format = ?, secret = ? WHERE id = ?",
                (destination.webhook, _format(destination), new_secret(), alert.id),
            )
            _retry_now(db, alert)
        return self.get(name)

    def set_paused(self, name: str, paused: bool) -> Alert:
        """What went wrong during a pause is not told afterwards."""
        with self._stopped(name) as (db, alert):
            db.execute("UPDATE alerts SET paused = ? WHERE id = ?", (paused, alert.id))
            if alert.paused and not paused:
                self._watch_from_now(db, alert)
        return self.get(name)

    def delete(self, name: str) -> None:
        self._editable(name)
        with self._stopped(name) as (db, alert):
            self._remove(db, alert)

    def test(self, name: str) -> AlertMessage:
        """Send a sample now, once."""
        return self._wording.message(self._outbox.send_sample(self.get(name)))

    def _check(self, definition: AlertDefinition) -> list[str]:
        """Raises for an alert that could not run, and returns warnings about one that can."""
        filters = [
            self._finder.filter(definition.project, text)
            for text in (definition.where, definition.among)
        ]
        try:
            self._finder.project(definition.project)
        except NotFoundError as error:
            return [f"{error} The alert waits for its first span."]
        return [warning for each in filters for warning in each.warnings]

    def _editable(self, name: str) -> Alert:
        if name in self._declared:
            raise ConflictError(
                f"The alert {name!r} is declared in the configuration. "
                "Change it there, or pause it."
            )
        return self.get(name)

    def _run(self, alert_id: int) -> None:
        self._running.pop(alert_id, None)
        for alert in self.all():
            if alert.id == alert_id and not alert.paused:
                watch = Watch(alert, self._finder, self._database)
                self._running[alert.id] = self._followers.run(watch.consumer(self._followers.store))

    @contextmanager
    def _stopped(self, name: str) -> Iterator[tuple[sqlite3.Connection, Alert]]:
        """Change an alert while it is not watching, so that no check straddles the change."""
        with self._editing:
            alert = self.get(name)
            if follower := self._running.get(alert.id):
                follower.stop()
            try:
                with self._database.write() as db:
                    yield db, alert
            finally:
                self._run(alert.id)

    def _declare(self) -> None:
        with self._database.write() as db:
            stored = {alert.name: alert for alert in select_alerts(db)}
            for alert in stored.values():
                if alert.webhook is None and alert.name not in self._declared:
                    self._remove(db, alert)
            for declared in self._declared.values():
                definition, destination = _definition_of(declared), declared.destination()
                if existing := stored.get(declared.name):
                    self._redefine(db, existing, definition)
                    _retry_now(db, existing)
                else:
                    self._insert(db, definition, destination)
                sql = "UPDATE alerts SET webhook = NULL, format = ? WHERE name = ?"
                db.execute(sql, (_format(destination), declared.name))

    def _insert(
        self, db: sqlite3.Connection, definition: AlertDefinition, destination: Webhook
    ) -> int:
        _check_unused(db, definition.name)
        address = None if definition.name in self._declared else destination.webhook
        db.execute(
            """INSERT INTO alerts (name, definition, webhook, format, secret, since, created_at)
               VALUES (?, ?, ?, ?, ?, 0, ?)""",
            (
                definition.name,
                definition.model_dump_json(),
                address,
                _format(destination),
                new_secret(),
                time.time_ns(),
            ),
        )
        self._watch_from_now(db, alert := self.get(definition.name))
        return alert.id

    def _redefine(self, db: sqlite3.Connection, alert: Alert, new: AlertDefinition) -> None:
        changed, cursors = replace(alert, definition=new), self._followers.cursors
        if new.name != alert.name:
            _check_unused(db, new.name)
            if cursor := cursors.load(alert.cursor_name):
                cursors.save(changed.cursor_name, cursor)
            cursors.delete(alert.cursor_name)
        sql = "UPDATE alerts SET name = ?, definition = ? WHERE id = ?"
        db.execute(sql, (new.name, new.model_dump_json(), alert.id))
        if new.model_copy(update={"name": alert.name}) != alert.definition:
            db.execute("DELETE FROM alert_sightings WHERE alert_id = ?", [alert.id])
            db.execute(
                "DELETE FROM alert_incidents WHERE alert_id = ? AND message_id IS NULL", [alert.id]
            )
            self._watch_from_now(db, changed)

    def _watch_from_now(self, db: sqlite3.Connection, alert: Alert) -> None:
        cursor = self._followers.reset(alert.cursor_name, backfill=False)
        db.execute("UPDATE alerts SET since = ? WHERE id = ?", (cursor.rooted, alert.id))

    def _remove(self, db: sqlite3.Connection, alert: Alert) -> None:
        db.execute("DELETE FROM alerts WHERE id = ?", [alert.id])
        self._followers.cursors.delete(alert.cursor_name)


def _definition_of(alert: AlertDefinition) -> AlertDefinition:
    """Without the fields that say where its messages go."""
    return AlertDefinition(**{name: getattr(alert, name) for name in AlertDefinition.model_fields})


def _format(destination: Webhook) -> str:
    return destination.format or ("slack" if is_slack(destination.webhook) else "json")


def _check_unused(db: sqlite3.Connection, name: str) -> None:
    if db.execute("SELECT 1 FROM alerts WHERE name = ?", [name]).fetchone():
        raise ConflictError(f"There is already an alert named {name!r}.")


def _retry_now(db: sqlite3.Connection, alert: Alert) -> None:
    db.execute("UPDATE alert_messages SET next_attempt_at = NULL WHERE alert_id = ?", [alert.id])
