"""`Client.spans`: finding, annotating and importing spans."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, cast

from collector.contract.annotations import (
    Annotated,
    AnnotationReply,
    AnnotationResult,
    AnnotatorKind,
)
from collector.contract.reports import FailureOrder, Failures, Overview, ProjectTotals, Stats
from collector.contract.spans import SpanDetails
from collector.contract.traces import Conversation, Trace
from spanmill.client.connection import Connection, segment
from spanmill.client.selection import When, Window, project_path, times

if TYPE_CHECKING:
    import pandas as pd

    from spanmill.client.otlp_import import Imported
    from spanmill.client.span_stream import SpanStream

Target = Literal["span", "trace", "session"]


class QueryOptions(Window, total=False):
    select: Sequence[str] | Mapping[str, str]
    """Values in the filter language, or labels for them. By default, every field and attribute."""
    limit: int | None
    oldest_first: bool
    like: str | None
    """Rank the spans by how near their question is to this text, as the column `similarity`."""


class Judgement(TypedDict, total=False):
    label: str | None
    score: float | None
    explanation: str | None
    annotator_kind: AnnotatorKind
    identifier: str | None
    """Annotations of one name replace each other, unless their identifiers differ."""
    metadata: Mapping[str, Any] | None


class Spans:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def query(
        self, project: str, where: str = "", **options: Unpack[QueryOptions]
    ) -> "pd.DataFrame":
        """The matching spans, newest first. `attrs` has `matched`, `truncated` and `warnings`."""
        with self.stream(project, where, **options) as stream:
            for warning in stream.warnings:
                warnings.warn(warning, stacklevel=2)
            return stream.to_pandas()

    @contextmanager
    def stream(
        self, project: str, where: str = "", **options: Unpack[QueryOptions]
    ) -> Iterator["SpanStream"]:
        """`query` as Arrow batches, for results that need not fit in memory."""
        from spanmill.client.span_stream import SpanStream

        rest = {key: value for key, value in options.items() if key not in ("since", "until")}
        body = {"where": where, **rest, **times(options)}
        with self._connection.stream("POST", project_path(project, "query"), body) as response:
            yield SpanStream(response.iter_bytes())

    def count(self, project: str, where: str = "", **window: Unpack[Window]) -> int:
        with self.stream(project, where, select=["span_id"], limit=0, **window) as stream:
            return stream.matched

    def get(self, span_id: str, project: str | None = None) -> SpanDetails:
        """One span with all that was sent: attributes, events, links, resource and scope."""
        return cast(SpanDetails, self._get(f"/v1/spans/{segment(span_id)}", project=project))

    def trace(self, trace_id: str, project: str | None = None) -> Trace:
        """Its spans are in the order of their tree, each with its `depth`."""
        return cast(Trace, self._get(f"/v1/traces/{segment(trace_id)}", project=project))

    def session(self, session_id: str, project: str | None = None) -> Conversation:
        """A conversation, turn by turn."""
        path = f"/v1/sessions/{segment(session_id)}"
        return cast(Conversation, self._get(path, project=project, turns=True))

    def failures(
        self,
        project: str,
        where: str = "",
        limit: int = 50,
        *,
        sort: FailureOrder = "count",
        new_in: str = "",
        **window: Unpack[Window],
    ) -> Failures:
        """What went wrong, grouped by signal, span name and cause.

        `new_in` is a filter, such as a release. It keeps the groups seen only in its traces.
        """
        search = {"where": where, "limit": limit, "sort": sort, "new_in": new_in, **times(window)}
        return cast(Failures, self._get(project_path(project, "failures"), **search))

    def overview(self, project: str, where: str = "", **window: Unpack[Window]) -> Overview:
        """Volume, failures, latency and cost over time."""
        return cast(
            Overview, self._get(project_path(project, "overview"), where=where, **times(window))
        )

    def stats(
        self,
        project: str,
        where: str = "",
        *,
        by: str | Sequence[str] = (),
        scores: str | Sequence[str] = (),
        limit: int = 100,
        **window: Unpack[Window],
    ) -> Stats:
        """The matching spans grouped `by` values of the filter language, `hour` or `day`.

        `scores` are names of span annotations, or other values, whose mean each row gets.
        """
        search = {"where": where, "by": by, "scores": scores, "limit": limit, **times(window)}
        return cast(Stats, self._get(project_path(project, "stats"), **search))

    def projects(self, **window: Unpack[Window]) -> list[ProjectTotals]:
        return cast(list[ProjectTotals], self._get("/v1/project_totals", **times(window)))

    def annotate(
        self,
        ids: str | Iterable[str],
        name: str,
        *,
        target: Target = "span",
        project: str | None = None,
        reviewer: str | None = None,
        must_exist: bool = True,
        **judgement: Unpack[Judgement],
    ) -> list[str]:
        """Annotate all of these or none, and return the annotations' ids.

        Without `must_exist`, an annotation whose target has not arrived waits for it. `project` is
        needed for a session id that several projects have.
        """
        shared = _judgement(name, judgement)
        data = [{f"{target}_id": key, **shared} for key in ([ids] if isinstance(ids, str) else ids)]
        path, body = f"/v1/{target}_annotations", {"data": data, "reviewer": reviewer}
        stored = self._connection.data("POST", path, body, sync=must_exist, project=project)
        return [annotation["id"] for annotation in stored]

    def annotate_where(
        self,
        project: str,
        where: str,
        name: str,
        *,
        target: Target = "span",
        since: When = None,
        until: When = None,
        dry_run: bool = False,
        reviewer: str | None = None,
        **judgement: Unpack[Judgement],
    ) -> Annotated:
        """Annotate each matching span, or its trace or session."""
        body = {"where": where, "target": target, "dry_run": dry_run, "reviewer": reviewer}
        body |= _judgement(name, judgement) | times({"since": since, "until": until})
        return cast(
            Annotated, self._connection.data("POST", project_path(project, "annotate"), body)
        )

    def annotations(
        self, project: str, ids: Sequence[str], target: Target = "span"
    ) -> list[AnnotationReply]:
        """The annotations and notes on these spans, traces or sessions, newest first."""
        path = project_path(project, f"{target}_annotations")
        return list(self._connection.pages(path, **{f"{target}_ids": ids}))

    def delete_annotation(self, annotation_id: str) -> None:
        self._connection.call("DELETE", f"/v1/annotations/{segment(annotation_id)}")

    def import_file(
        self,
        path: str | Path,
        project: str | None = None,
        progress: Callable[[float], None] = lambda _: None,
    ) -> "Imported":
        """Load OTLP protobuf, JSON or JSON lines, gzipped or not. `progress` gets 0 to 1.

        Without `project`, each span goes to the project that its resource names.
        """
        from spanmill.client.otlp_import import import_file

        return import_file(self._connection, Path(path), project, progress)

    def _get(self, path: str, **params: Any) -> Any:
        return self._connection.data("GET", path, **params)


def _judgement(name: str, judgement: Judgement) -> dict[str, Any]:
    rest: dict[str, Any] = dict(judgement)
    result = {key: rest.pop(key, None) for key in AnnotationResult.__annotations__}
    if result["score"] is not None:
        # As text, NumPy's floats can be sent, and a NaN is refused rather than read as no score.
        result["score"] = str(float(result["score"]))
    return {"name": name, "result": result, **rest}
