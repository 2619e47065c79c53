"""Gives spans of every instrumentation convention the attributes of OpenInference."""

from collections.abc import Mapping, Sequence

from collector.store.span import Event
from collector.store.values import Value


def is_foreign(key: str) -> bool:
    """Whether a span with this attribute or event attribute key needs `derive`.

    Ingest asks once per distinct key, and leaves all other spans on the columnar path.
    """
    return False


def derive(name: str, attributes: Mapping[str, Value], events: Sequence[Event]) -> dict[str, Value]:
    """The flat OpenInference attributes that the span lacks. Never raises, whatever the values."""
    return {}
