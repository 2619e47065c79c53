"""Tools that find, read and annotate spans."""

from typing import Annotated, Any

from pydantic import Field

from spanmill.client import Client
from spanmill.mcp.toolbox import Toolbox, shortened

_COLUMNS = [
    *("span_id", "trace_id", "name", "span_kind", "status_code", "status_message"),
    *("start_time", "latency_ms", "input.value", "output.value"),
]

Characters = Annotated[int, Field(ge=40, description="Longer texts are cut to this length.")]


def offer(tools: Toolbox, client: Client) -> None:
    @tools.reads
    def query_spans(
        project: str,
        where: Annotated[str, Field(description="A filter. Blank selects every span.")] = "",
        select: Annotated[list[str] | None, Field(description="Fields or attribute paths.")] = None,
        like: Annotated[str | None, Field(description="Rank by nearness to this question.")] = None,
        limit: Annotated[int, Field(ge=0, le=200)] = 20,
        max_characters: Characters = 500,
    ) -> Any:
        """Find spans, newest first. `matched` counts them all, whatever the limit."""
        with client.spans.stream(
            project, where, select=select or _COLUMNS, limit=limit, like=like
        ) as stream:
            names, found = stream.schema.names, stream.rows()
            spans = shortened([dict(zip(names, row, strict=True)) for row in found], max_characters)
            return {"matched": stream.matched, "warnings": stream.warnings, "spans": spans}

    @tools.reads
    def read_trace(trace_id: str, limit: Annotated[int, Field(ge=1, le=1000)] = 100) -> Any:
        """Read a trace's spans in tree order, with signals and annotations. read_span has more."""
        trace = client.spans.trace(trace_id)
        spans, signals = trace["spans"][:limit], client.signals.of_trace(trace)[:limit]
        return shortened({**trace, "spans": spans, "signals": signals}, 500)

    @tools.reads
    def read_span(span_id: str, max_characters: Characters = 4000) -> Any:
        """Read one span's attributes and events: messages, tool calls, documents, exceptions."""
        return shortened(client.spans.get(span_id), max_characters)

    @tools.writes
    def annotate(
        span_ids: list[str],
        name: str,
        label: str | None = None,
        score: float | None = None,
        explanation: str | None = None,
    ) -> Any:
        """Label or score spans. It is recorded as a model's judgement, beside any person's."""
        ids = client.spans.annotate(
            span_ids,
            name,
            label=label,
            score=score,
            explanation=explanation,
            annotator_kind="LLM",
            identifier="mcp",
        )
        return {"annotated": len(ids)}
