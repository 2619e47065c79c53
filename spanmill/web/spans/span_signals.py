"""The signals that a page shows beside its spans or turns."""

from collections.abc import Collection
from typing import Literal

from curation.contract.signals import SpanSignal
from curation.services import Services

_LONGEST_WAIT_SECONDS = 1
"""For the signals of spans that have just arrived. A page must open during heavy ingest too."""


def signals_by(
    key: Literal["trace_id", "span_id"],
    services: Services,
    project: str,
    trace_ids: Collection[str],
    with_dismissed: bool = False,
) -> dict[str, list[SpanSignal]]:
    """For a trace, only the signals at the spans where a failure began."""
    found: dict[str, list[SpanSignal]] = {}
    signals = services.signals.of_traces(project, trace_ids, with_dismissed, _LONGEST_WAIT_SECONDS)
    for signal in signals:
        if signal["origin"] or key == "span_id":
            found.setdefault(signal[key], []).append(signal)
    return found
