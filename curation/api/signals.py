"""Routes for signals."""

from typing import Annotated

from fastapi import APIRouter, Query

from collector.api.wire import Json, one, page
from collector.contract.base import One, Page
from curation.contract.signals import (
    Dismissal,
    NewSignal,
    SavedSignal,
    SignalInfo,
    SpanSignal,
    TraceId,
)
from curation.signals.service import Signals

# The limit on a request's head bounds both.
_Project = Annotated[str, Query(min_length=1)]
_TraceIds = Annotated[list[TraceId], Query(min_length=1)]


def signal_router(signals: Signals) -> APIRouter:
    router = APIRouter(tags=["signals"])

    @router.get("/v1/signals")
    def list_signals(project: _Project = "default") -> Json[Page[list[SignalInfo]]]:
        """What a project looks for, and how many of its spans have each."""
        return page(signals.all(project))

    @router.post("/v1/signals")
    def add_signal(body: NewSignal, project: _Project = "default") -> Json[One[SavedSignal]]:
        """Give a signal to every span that matches a filter, stored or still to come."""
        return one(signals.add(project, body))

    @router.delete("/v1/signals/{name:path}", status_code=204)
    def remove_signal(name: str, project: _Project = "default") -> None:
        signals.remove(project, name)

    @router.post("/v1/signals/{name:path}/disable")
    def disable_signal(name: str, project: _Project = "default") -> Json[One[SavedSignal]]:
        return one(signals.set_enabled(project, name, False))

    @router.post("/v1/signals/{name:path}/enable")
    def enable_signal(name: str, project: _Project = "default") -> Json[One[SavedSignal]]:
        return one(signals.set_enabled(project, name, True))

    @router.get("/v1/span_signals")
    def list_span_signals(
        trace_id: _TraceIds, project: _Project = "default", with_dismissed: bool = False
    ) -> Json[Page[list[SpanSignal]]]:
        """The signals of these traces' spans, with their evidence."""
        return page(signals.of_traces(project, trace_id, with_dismissed))

    @router.post("/v1/span_signals/dismiss")
    def dismiss_signal(body: Dismissal, project: _Project = "default") -> Json[One[SpanSignal]]:
        """Take a wrong signal off a span for good, or put it back."""
        return one(signals.dismiss(project, body))

    return router
