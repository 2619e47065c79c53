"""`Client.signals`: what a project looks for, and the evidence on its spans."""

import builtins
from collections.abc import Iterable
from typing import cast

from collector.contract.traces import Trace
from curation.contract.signals import SavedSignal, SignalInfo, SpanSignal
from spanmill.client.connection import Connection, segment

_TRACES_PER_CALL = 100


class Signals:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self, project: str) -> list[SignalInfo]:
        """The built-in ones and the project's own, each with its number of spans."""
        return [*self._connection.pages("/v1/signals", project=project)]

    def add(self, project: str, name: str, where: str, description: str = "") -> SavedSignal:
        """Give a signal to every span that matches a filter, stored or still to come."""
        body = {"name": name, "where": where, "description": description}
        return cast(
            SavedSignal, self._connection.data("POST", "/v1/signals", body, project=project)
        )

    def remove(self, project: str, name: str) -> None:
        self._connection.call("DELETE", f"/v1/signals/{segment(name)}", project=project)

    def disable(self, project: str, name: str) -> SavedSignal:
        """No filter, failure group or review sees it, until it is enabled."""
        return self._switch(project, name, "disable")

    def enable(self, project: str, name: str) -> SavedSignal:
        return self._switch(project, name, "enable")

    def of_traces(
        self, project: str, trace_ids: Iterable[str], with_dismissed: bool = False
    ) -> builtins.list[SpanSignal]:
        """The signals on the spans of these traces, with their evidence."""
        ids, asked = [*trace_ids], {"project": project, "with_dismissed": with_dismissed}
        return [
            signal
            for start in range(0, len(ids), _TRACES_PER_CALL)
            for signal in self._connection.pages(
                "/v1/span_signals", trace_id=ids[start : start + _TRACES_PER_CALL], **asked
            )
        ]

    def of_trace(self, trace: Trace) -> builtins.list[SpanSignal]:
        """The signals of a trace that `spans.trace` gave, in all of its projects."""
        projects = sorted({step["project"] for step in trace["spans"]})
        return [each for name in projects for each in self.of_traces(name, [trace["trace_id"]])]

    def dismiss(self, project: str, span_id: str, name: str, undo: bool = False) -> SpanSignal:
        """Take a wrong signal off a span for good, or with `undo` put it back."""
        body = {"span_id": span_id, "name": name, "dismissed": not undo}
        path = "/v1/span_signals/dismiss"
        return cast(SpanSignal, self._connection.data("POST", path, body, project=project))

    def _switch(self, project: str, name: str, action: str) -> SavedSignal:
        path = f"/v1/signals/{segment(name)}/{action}"
        return cast(SavedSignal, self._connection.data("POST", path, project=project))
