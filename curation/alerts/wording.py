"""Puts a message into words. Of a span it tells only the failure's signature, masked."""

import secrets
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from collector.analysis.selection import iso_time
from collector.analysis.signatures import Signature, signature_columns
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder
from curation.alerts.patterns import without_prose
from curation.alerts.records import Delivery, Sighting
from curation.contract.alerts import AlertDefinition, AlertEvent, AlertMessage, Incident
from curation.database import Database
from curation.masking.detectors import user_detector
from curation.masking.redaction import Redactor, built_in_detectors
from curation.promotion.settings import PromotionSettings

_INCIDENTS_SHOWN = 10
_SAMPLE = Signature("exception", "sample_step", "SampleError", "Nothing has gone wrong.")


class PageAddress(Protocol):
    """Gives the path of one of a project's pages in the web app."""

    def __call__(self, project: str, page: str, /, **query: object) -> str: ...


class Wording:
    def __init__(
        self, database: Database, finder: SpanFinder, masking: PromotionSettings, page: PageAddress
    ) -> None:
        self._database, self._finder, self._masking, self._page = database, finder, masking, page
        self.server_url = ""

    def event(self, delivery: Delivery) -> AlertEvent:
        alert = delivery.definition
        with self._database.read() as db:
            rows = db.execute(
                """SELECT started_at, key, value, trace_id, span_id FROM alert_incidents
                   WHERE message_id = ? ORDER BY value DESC, rowid""",
                [delivery.id],
            ).fetchall()
        shown = [(row[0], Sighting(*row[1:])) for row in rows[:_INCIDENTS_SHOWN]]
        signatures = self._signatures(alert.project, [sighting for _, sighting in shown])
        incidents = [self._incident(alert, at, s, signatures.get(s.key)) for at, s in shown]
        if delivery.is_test:
            sample = self._incident(alert, delivery.created_at, Sighting("", 1), _SAMPLE)
            incidents = [sample | {"summary": "This is a sample. Nothing has gone wrong."}]
        return AlertEvent(
            alert=alert.name,
            project=alert.project,
            on=alert.on,
            title="A test of this alert" if delivery.is_test else _title(alert, len(rows)),
            url=self._overview_url(alert, delivery.created_at),
            incidents=incidents,
            incident_count=max(len(rows), len(incidents)),
        )

    def message(self, delivery: Delivery) -> AlertMessage:
        last, following = delivery.last_attempt_at, delivery.next_attempt_at
        return AlertMessage(
            **self.event(delivery),
            id=delivery.webhook_id,
            is_test=bool(delivery.is_test),
            created_at=iso_time(delivery.created_at),
            status=delivery.status,
            attempts=delivery.attempts,
            last_attempt_at=iso_time(last) if last else None,
            next_attempt_at=iso_time(following) if following else None,
            error=delivery.error,
        )

    def _incident(
        self, alert: AlertDefinition, at: int, sighting: Sighting, group: Signature | None
    ) -> Incident:
        url = self._overview_url(alert, at)
        if group and sighting.trace_id:
            path = self._page(alert.project, f"traces/{sighting.trace_id}", span=sighting.span_id)
            url = self.server_url + path
        return Incident(
            summary=_summary(alert, sighting.value, group),
            url=url,
            started_at=iso_time(at),
            value=sighting.value,
            group_id=sighting.key or None,
            signal=group.signal if group else None,
            span_name=group.name if group else None,
            exception_type=group.exception_type if group else None,
            error_pattern=group.error_pattern if group else None,
        )

    def _overview_url(self, alert: AlertDefinition, at: int) -> str:
        if alert.on in ("count", "rate"):
            since = iso_time(at - round(alert.window_minutes * 60 * 10**9))
            path = self._page(alert.project, "spans", where=alert.where, **{"from": since})
        else:
            path = self._page(
                alert.project, "failures", where=alert.where, range="24h", sort="growth"
            )
        return self.server_url + path

    @cached_property
    def _redactor(self) -> Redactor:
        """Personal data is masked too, whatever promotions do, since messages leave the server."""
        own = [user_detector(*pattern) for pattern in self._masking.patterns.items()]
        built_in = built_in_detectors("pii", self._masking.phone_regions)
        return Redactor(secrets.token_bytes(32), built_in, own)

    def _signatures(self, project: str, sightings: Sequence[Sighting]) -> dict[str, Signature]:
        """By group id, for the groups whose sample is still stored."""
        if not (samples := [each for each in sightings if each.trace_id]):
            return {}
        where = expr(
            "trace_id in traces and span_id in spans",
            traces=[each.trace_id for each in samples],
            spans=[each.span_id for each in samples],
        )
        rows = self._finder.select(Query(project, where, signature_columns(), each_signal=True))
        found = list(map(Signature, *rows.to_pydict().values()))
        groups = {each.id: each for one in found for each in (one, one.with_values_masked())}
        masked, _ = self._redactor.mask([list(group) for group in groups.values()])
        return {
            group_id: group._replace(error_pattern=without_prose(group.error_pattern))
            for group_id, group in zip(groups, map(Signature._make, masked), strict=True)
        }


def condition_in_words(alert: AlertDefinition) -> str:
    within = f"in {alert.window_minutes:g} min"
    match alert.on:
        case "count":
            return f"Over {alert.above:,.10g} matching spans {within}"
        case "rate":
            return f"Over {(alert.above or 0) * 100:.6g}% of traces match {within}"
    return "A new failure" if alert.on == "new-failure" else "A rising failure"


def _title(alert: AlertDefinition, incidents: int) -> str:
    if incidents > 1 and alert.on in ("new-failure", "rising-failure"):
        return f"{incidents:,} {alert.on.removesuffix('-failure')} failures"
    return condition_in_words(alert)


def _summary(alert: AlertDefinition, value: float, group: Signature | None) -> str:
    what = group.title if group else "A failure whose span has since been deleted"
    match alert.on:
        case "new-failure":
            return f"{what} ({'once' if value == 1 else f'{value:,.0f} times'})"
        case "rising-failure":
            return f"{what} ({value:,.1f} times its earlier rate)"
        case "count":
            return f"{value:,.0f} matched."
    return f"{value:.1%} of traces matched."
