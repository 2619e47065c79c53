"""Every route of the collector but OTLP's own."""

from fastapi import APIRouter

from collector.otlp.ingest import Ingest
from collector.store.finder import SpanFinder


def routers(finder: SpanFinder, ingest: Ingest) -> list[APIRouter]:
    return []
