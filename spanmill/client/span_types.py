"""What an import reports."""

from typing import TypedDict


class Imported(TypedDict):
    spans: int
    """Stored now, or found to be stored already."""
    rejected: int
    reasons: list[str]
    skipped: int
    """JSON documents without spans, such as the logs and metrics in a Collector's file."""
