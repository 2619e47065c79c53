"""Every route of the collector but OTLP's own."""

from fastapi import APIRouter

from collector.api import annotations, projects, reports, sessions, spans, tables, traces
from collector.api.phoenix import dataframes, otlp_spans, span_logging, version
from collector.otlp.ingest import Ingest
from collector.store.finder import SpanFinder


def routers(finder: SpanFinder, ingest: Ingest, rank: tables.Rank | None = None) -> list[APIRouter]:
    return [
        version.router(),
        dataframes.router(finder),
        otlp_spans.router(finder),
        tables.router(finder, rank),
        spans.router(finder),
        span_logging.router(finder, ingest),
        annotations.router(finder),
        traces.router(finder),
        sessions.router(finder),
        reports.router(finder),
        # Last, because a project's name may hold slashes and so matches the paths above too.
        projects.router(finder),
    ]
