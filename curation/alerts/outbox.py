"""Gathers incidents into messages, and delivers each at least once, across restarts."""

import logging
import random
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable

import msgspec

from collector.analysis.selection import iso_time
from collector.errors import NotFoundError, SpanmillError
from curation.alerts import webhook
from curation.alerts.records import Alert, Delivery, select_deliveries
from curation.alerts.slack import slack_body
from curation.alerts.wording import Wording
from curation.database import Database

log = logging.getLogger(__name__)

_SECOND = 10**9
BURST_MESSAGES, BURST_SECONDS = 3, 600
"""Past so many messages in so long, an alert's incidents wait and go together."""
_ROUND_S = 0.25
_FIRST_WAIT_S, _LONGEST_WAIT_S, _GIVE_UP_AFTER_S = 1, 3600, 24 * 3600
_LEAST_ATTEMPTS = 5
_KEPT_MESSAGES = 1000


class Outbox:
    def __init__(
        self, database: Database, wording: Wording, alerts: Callable[[], list[Alert]]
    ) -> None:
        self._database, self._wording, self._alerts = database, wording, alerts
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="alert outbox", daemon=True)
        self._senders: dict[int, threading.Thread] = {}

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """An attempt that is left unfinished is made again at the next start, under the same id."""
        self._stopping.set()
        deadline = time.monotonic() + 2
        if self._thread.is_alive():
            self._thread.join()
        for sender in self._senders.values():
            sender.join(max(0, deadline - time.monotonic()))

    def send_sample(self, alert: Alert) -> Delivery:
        """Make one attempt now, and return how it went."""
        with self._database.write() as db:
            delivery = _new_message(db, alert, is_test=True)
        self._attempt(alert, delivery)
        with self._database.read() as db:
            return next(iter(select_deliveries(db, "id = ?", delivery.id)), delivery)

    def _run(self) -> None:
        while not self._stopping.wait(_ROUND_S):
            try:
                self._start_senders()
            except SpanmillError as error:
                log.warning("Alerts have to wait: %s", error)
                self._stopping.wait(10)

    def _start_senders(self) -> None:
        """Each alert sends on a thread of its own, so a slow receiver holds up no other."""
        self._senders = {key: each for key, each in self._senders.items() if each.is_alive()}
        with self._database.read() as db:
            rows = db.execute(
                """SELECT alert_id FROM alert_incidents WHERE message_id IS NULL
                   UNION SELECT alert_id FROM alert_messages WHERE status = 'pending'"""
            )
            waiting = {row[0] for row in rows} - self._senders.keys()
        for alert in self._alerts() if waiting else ():
            if alert.id in waiting and not alert.paused and (due := self._next_due(alert)):
                sender = threading.Thread(target=self._send, args=(alert, due), daemon=True)
                self._senders[alert.id] = sender
                sender.start()

    def _next_due(self, alert: Alert) -> Delivery | None:
        """While one message is undelivered, later incidents wait, and then go together."""
        now = time.time_ns()
        with self._database.write() as db:
            latest = select_deliveries(
                db, "alert_id = ? AND NOT is_test", alert.id, limit=BURST_MESSAGES
            )
            if latest and latest[0].status == "pending":
                return latest[0] if (latest[0].next_attempt_at or 0) <= now else None
            if (
                sum(0 <= now - each.created_at < BURST_SECONDS * _SECOND for each in latest)
                >= BURST_MESSAGES
            ):
                return None
            unsent = "message_id IS NULL AND alert_id = ?"
            if not db.execute(
                f"SELECT 1 FROM alert_incidents WHERE {unsent}", [alert.id]
            ).fetchone():
                return None
            delivery = _new_message(db, alert, is_test=False)
            db.execute(
                f"UPDATE alert_incidents SET message_id = ? WHERE {unsent}", (delivery.id, alert.id)
            )
            return delivery

    def _send(self, alert: Alert, delivery: Delivery) -> None:
        try:
            self._attempt(alert, delivery)
        except Exception:
            if not self._stopping.is_set():
                log.exception("A message of the alert %r has to wait.", alert.name)
                self._stopping.wait(30)

    def _attempt(self, alert: Alert, delivery: Delivery) -> None:
        event = self._wording.event(delivery)
        kind = "alert.test" if delivery.is_test else "alert.fired"
        plain = {"type": kind, "timestamp": iso_time(delivery.created_at), "data": event}
        body = msgspec.json.encode(slack_body(event) if alert.format == "slack" else plain)
        failure = webhook.post(alert.webhook or "", alert.secret, delivery.webhook_id, body)
        now, status, retry_at = time.time_ns(), "failed" if failure else "delivered", None
        # Time in which this server was down must not use up a message's chances.
        is_stale = now - delivery.created_at > _GIVE_UP_AFTER_S * _SECOND
        has_expired = is_stale and delivery.attempts >= _LEAST_ATTEMPTS
        if failure and not (failure.is_final or delivery.is_test or has_expired):
            backoff = _FIRST_WAIT_S * 2 ** min(delivery.attempts, 20) * random.uniform(1, 1.25)
            wait = min(max(backoff, failure.retry_after_seconds), _LONGEST_WAIT_S)
            status, retry_at = "pending", now + round(wait * _SECOND)
        if failure:
            log.warning("A message of the alert %r did not arrive. %s", alert.name, failure.reason)
        with self._database.write() as db:
            db.execute(
                """UPDATE alert_messages SET status = ?, attempts = attempts + 1,
                   last_attempt_at = ?, next_attempt_at = ?, error = ? WHERE id = ?""",
                (status, now, retry_at, failure and failure.reason, delivery.id),
            )


def _new_message(db: sqlite3.Connection, alert: Alert, is_test: bool) -> Delivery:
    """A test that a crash cuts short is never tried again, so it starts out as failed."""
    made = db.execute(
        """INSERT INTO alert_messages
               (alert_id, webhook_id, definition, is_test, created_at, status)
           SELECT id, ?, definition, ?, ?, ? FROM alerts WHERE id = ?""",
        (
            f"msg_{secrets.token_hex(16)}",
            is_test,
            time.time_ns(),
            "failed" if is_test else "pending",
            alert.id,
        ),
    )
    if not made.rowcount:
        raise NotFoundError(f"The alert {alert.name!r} has just been deleted.")
    db.execute(
        f"""DELETE FROM alert_messages WHERE status != 'pending' AND id IN (
                SELECT id FROM alert_messages WHERE alert_id = ?
                ORDER BY id DESC LIMIT -1 OFFSET {_KEPT_MESSAGES})""",
        [alert.id],
    )
    return select_deliveries(db, "id = ?", made.lastrowid)[0]
