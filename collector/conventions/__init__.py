"""Gives spans of every instrumentation convention the attributes of OpenInference.

Each convention's module reads a span into `Facts`. The facts are merged, field by field, and
`openinference.py` writes them out.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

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
from collector.conventions.facts import AttributeKeys, Facts, SentSpan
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

_Reader = Callable[[SentSpan], Facts | None]

# Each reader with the key prefixes that call for it. Where two readers know a field the earlier
# wins, so a library's own attributes come before the general ones, and those before older forms.
_READERS: tuple[tuple[_Reader, tuple[str, ...]], ...] = (
    (langfuse.read, ("langfuse.",)),
    (langsmith.read, ("langsmith.",)),
    (mlflow.read, ("mlflow.",)),
    (claude_code.read, (claude_code.KEY,)),
    (vercel.read, ("ai.",)),
    (adk.read, ("gcp.", "error.")),
    (spring.read, ("spring.",)),
    (openllmetry.read, ("traceloop.",)),
    (genai.read, ("gen_ai.",)),
    (openllmetry_legacy.read, openllmetry_legacy.PREFIXES),
    (logfire.read, ("logfire.", "pydantic_ai.")),
    (failure.read, ("error.",)),
    (failure.read_requested_model, ("llm.invocation_parameters",)),
)
_MOST_CACHED_KEY_CHARACTERS = 4096


def is_foreign(key: str) -> bool:
    """Whether a span with this attribute or event attribute key needs `derive`.

    Ingest asks once per distinct key, and leaves all other spans on the columnar path.
    """
    return key.startswith(_FOREIGN_PREFIXES) or key in _FOREIGN_KEYS


def derive(name: str, attributes: Mapping[str, Value], events: Sequence[Event]) -> dict[str, Value]:
    """The flat OpenInference attributes that the span lacks. Never raises, whatever the values."""
    keys = tuple(attributes)
    is_small = len("".join(keys)) <= _MOST_CACHED_KEY_CHARACTERS
    known_keys, readers = _cached_plan(keys) if is_small else _plan(keys)
    span = SentSpan(name, attributes, events, known_keys)
    facts = None
    for read in (*readers, genai_events.read) if events else readers:
        if facts is None:
            facts = read(span)
        elif other := read(span):
            facts.fill_from(other)
    return openinference.missing_attributes(facts or Facts(), span)


def _plan(keys: tuple[str, ...]) -> tuple[AttributeKeys, tuple[_Reader, ...]]:
    """Which readers a span with these keys needs."""
    readers = (read for read, wanted in _READERS if any(key.startswith(wanted) for key in keys))
    return AttributeKeys(keys), tuple(readers)


_cached_plan = lru_cache(maxsize=512)(_plan)
