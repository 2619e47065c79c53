"""How the server is doing, for `spanmill status` and for Prometheus."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from collector.api.wire import iso_time
from collector.contract.operations import IngestProblem, ServerStatus
from collector.errors import SpanmillError
from spanmill import __version__
from spanmill.server.node import Node
from spanmill.server.operations.reused_ids import reuse_warnings
from spanmill.server.services import FullNode

# Nothing is written to a node that a balancer has set aside, so a failure has to wear off.
_UNREADY_NS = 10 * 10**9


def trouble(node: Node) -> str | None:
    for problem in node.ingest.tally.problems():
        if problem.reason == "unavailable" and time.time_ns() - problem.last_seen < _UNREADY_NS:
            return problem.explanation
    return node.policy.trouble()


def status_of(node: Node, with_warnings: bool = True) -> ServerStatus:
    services = node if isinstance(node, FullNode) else None
    return ServerStatus(
        version=__version__,
        role=node.settings.role,
        trouble=trouble(node),
        warnings=_warnings(services) if services and with_warnings else [],
        disk_used_bytes=services.folder.used_bytes() if services else None,
        disk_free_bytes=shutil.disk_usage(services.folder.path).free if services else None,
        waiting_bytes=node.ingest.budget.used,
        accepted_spans=node.ingest.tally.accepted_spans,
        accepted_log_records=node.ingest.tally.accepted_log_records,
        discarded_log_records=node.ingest.tally.discarded_log_records,
        discarded_metric_requests=node.ingest.tally.discarded_metric_requests,
        problems=[
            IngestProblem(
                unit=problem.unit,
                reason=problem.reason,
                count=problem.count,
                explanation=problem.explanation,
                last_seen=iso_time(problem.last_seen),
            )
            for problem in node.ingest.tally.problems()
        ],
        rule_lag_seconds=services.rules.lags() if services else {},
        follower_lag_seconds=_follower_lags(services) if services else {},
    )


def _follower_lags(node: FullNode) -> dict[str, float]:
    of_rules = {rule.cursor_name for rule in node.rules.all()}
    others = (each for each in node.followers.running() if each.consumer.name not in of_rules)
    return {follower.consumer.name: follower.lag() for follower in others}


def _warnings(node: FullNode) -> list[str]:
    warnings = [*node.store.damage, *node.database.damage, *node.erasures.warnings()]
    warnings += [
        f"The follower {follower.consumer.name!r} is failing: {follower.error}"
        for follower in node.followers.running()
        if follower.error
    ]
    warnings += [loss for rule in node.rules.all() for loss in rule.losses]
    warnings += [
        f"A message of the alert {alert.name!r} has not arrived. {error}"
        for alert in node.alerts.all()
        if not alert.paused and (error := node.alerts.delivery_error(alert))
    ]
    with suppress(SpanmillError):  # The status must be there when the store is not.
        warnings += node.retention.warnings() + reuse_warnings(node.store)
        warnings += node.judges.warnings()
    return warnings


class StatusMetrics(Collector):
    def __init__(self, node: Node) -> None:
        self._node = node

    def collect(self) -> Iterator[Metric]:
        status = status_of(self._node, with_warnings=False)
        yield CounterMetricFamily(
            "spanmill_spans_accepted",
            "Spans acknowledged, resends included.",
            status["accepted_spans"],
        )
        for unit, name, about in (
            ("span", "spanmill_spans_rejected", "Spans that can never be stored."),
            ("request", "spanmill_requests_refused", "Export requests that were refused whole."),
        ):
            by_reason = CounterMetricFamily(name, about, labels=["reason"])
            for problem in status["problems"]:
                if problem["unit"] == unit:
                    by_reason.add_metric([problem["reason"]], problem["count"])
            yield by_reason
        for name, about, value in (
            ("waiting", "Received but not yet stored.", status["waiting_bytes"]),
            ("disk_used", "Size of the data folder.", status["disk_used_bytes"]),
            ("disk_free", "Room left on the data folder's disk.", status["disk_free_bytes"]),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"spanmill_{name}_bytes", about, value)
        for kind, lags in (
            ("rule", status["rule_lag_seconds"]),
            ("follower", status["follower_lag_seconds"]),
        ):
            about = f"How far a {kind} is behind the data."
            lag = GaugeMetricFamily(f"spanmill_{kind}_lag_seconds", about, labels=[kind])
            for name, seconds in lags.items():
                lag.add_metric([name], seconds)
            yield lag
