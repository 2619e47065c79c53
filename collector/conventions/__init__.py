"""Gives spans of every instrumentation convention the attributes of OpenInference.

Each convention's module reads a span into `Facts`. The facts are merged, field by field, and
`openinference.py` writes them out.
"""

from collections.abc import Mapping, Sequence

from collector.conventions import (
    adk,
    claude_code,
    failure,
    genai,
    genai_events,
    langfuse,
    langsmith,
    logfire,
    mlflow,
    openinference,
    openllmetry,
    openllmetry_legacy,
    spring,
    vercel,
)
from collector.conventions.facts import Facts, Sent
from collector.model.span import Event
from collector.model.values import Value

_FOREIGN_PREFIXES = (
    "gen_ai.",
    "traceloop.",
    "ai.operationId",
    "ai.model.",
    "ai.toolCall.",
    "langfuse.",
    "langsmith.",
    "mlflow.",
    "gcp.vertex.agent.",
    "pydantic_ai.",
    "spring.ai.",
)
_FOREIGN_KEYS = {"error.type", "exception.type", claude_code.KEY, *logfire.KEYS}

# Each reader with the first key segments that call for it. Where two readers know a field the
# earlier wins, so a library's own attributes come before the general ones, and those
# before its older forms.
_READERS = (
    (langfuse.read, {"langfuse"}),
    (langsmith.read, {"langsmith"}),
    (mlflow.read, {"mlflow"}),
    (claude_code.read, {"span"}),
    (vercel.read, {"ai"}),
    (adk.read, {"gcp", "error"}),
    (spring.read, {"spring"}),
    (openllmetry.read, {"traceloop"}),
    (genai.read, {"gen_ai"}),
    (openllmetry_legacy.read, {"gen_ai"}),
    (logfire.read, {"logfire", "pydantic_ai"}),
    (failure.read, {"error"}),
    (failure.read_requested_model, {"llm"}),
)


def is_foreign(key: str) -> bool:
    """Whether a span with this attribute or event attribute key needs `derive`.

    Ingest asks once per distinct key, and leaves all other spans on the columnar path.
    """
    return key.startswith(_FOREIGN_PREFIXES) or key in _FOREIGN_KEYS


def derive(name: str, attributes: Mapping[str, Value], events: Sequence[Event]) -> dict[str, Value]:
    """The flat OpenInference attributes that the span lacks. Never raises, whatever the values."""
    span = Sent(name, attributes, events, {key.partition(".")[0] for key in attributes})
    return openinference.missing_attributes(_facts_of(span), span)


def _facts_of(span: Sent) -> Facts:
    readers = [read for read, wanted in _READERS if not wanted.isdisjoint(span.namespaces)]
    if span.events:
        readers.append(genai_events.read)
    found = [facts for read in readers if (facts := read(span))]
    best, *others = found or [Facts()]
    for other in others:
        best.fill_from(other)
    return best
