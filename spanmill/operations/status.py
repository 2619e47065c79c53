"""How the server is doing, for `spanmill status` and for Prometheus."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from collector.otlp.tally import Problem
from spanmill import __version__
from spanmill.services import Services

# Nothing is written to a node that a balancer has set aside, so a failure has to wear off.
_UNREADY_NS = 10 * 10**9


@dataclass(frozen=True)
class Status:
    version: str
    trouble: str | None
    """Why spans cannot be stored just now."""
    disk_used_bytes: int
    disk_free_bytes: int
    waiting_bytes: int
    accepted_spans: int
    problems: list[Problem]
    rule_lag_seconds: dict[str, float]


def trouble(services: Services) -> str | None:
    for problem in services.ingest.tally.problems():
        if problem.reason == "unavailable" and time.time_ns() - problem.last_seen < _UNREADY_NS:
            return problem.explanation
    return None


def status_of(services: Services) -> Status:
    used = 0
    for path in services.folder.path.rglob("*"):
        with suppress(FileNotFoundError):  # A log file goes away at each checkpoint.
            used += path.stat().st_size
    return Status(
        version=__version__,
        trouble=trouble(services),
        disk_used_bytes=used,
        disk_free_bytes=shutil.disk_usage(services.folder.path).free,
        waiting_bytes=services.ingest.budget.used,
        accepted_spans=services.ingest.tally.accepted_spans,
        problems=services.ingest.tally.problems(),
        rule_lag_seconds={},
    )


class StatusMetrics(Collector):
    def __init__(self, services: Services) -> None:
        self._services = services

    def collect(self) -> Iterator[Metric]:
        status = status_of(self._services)
        yield CounterMetricFamily(
            "spanmill_spans_accepted",
            "Spans acknowledged, resends included.",
            status.accepted_spans,
        )
        for unit, name, about in (
            ("span", "spanmill_spans_rejected", "Spans that can never be stored."),
            ("request", "spanmill_requests_refused", "Export requests that were refused whole."),
        ):
            by_reason = CounterMetricFamily(name, about, labels=["reason"])
            for problem in status.problems:
                if problem.unit == unit:
                    by_reason.add_metric([problem.reason], problem.count)
            yield by_reason
        for name, about, value in (
            ("waiting", "Received but not yet stored.", status.waiting_bytes),
            ("disk_used", "Size of the data folder.", status.disk_used_bytes),
            ("disk_free", "Room left on the data folder's disk.", status.disk_free_bytes),
        ):
            yield GaugeMetricFamily(f"spanmill_{name}_bytes", about, value)
        lag = GaugeMetricFamily(
            "spanmill_rule_lag_seconds", "How far a rule is behind the data.", labels=["rule"]
        )
        for rule, seconds in status.rule_lag_seconds.items():
            lag.add_metric([rule], seconds)
        yield lag
