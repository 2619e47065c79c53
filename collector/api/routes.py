"""Every route of the collector but OTLP's own."""

from fastapi import APIRouter

from collector.api import annotations, frames, projects, reports, span_logging, spans, traces
from collector.otlp.ingest import Ingest
from collector.store.finder import SpanFinder


def routers(finder: SpanFinder, ingest: Ingest) -> list[APIRouter]:
    return [
        frames.router(finder),
        spans.router(finder),
        span_logging.router(finder, ingest),
        annotations.router(finder),
        traces.router(finder),
        reports.router(finder),
        # Last, because a project's name may hold slashes and so matches the paths above too.
        projects.router(finder),
    ]
