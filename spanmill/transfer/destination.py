"""Sends another tool's spans and annotations to the server, leaving out what is there already."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Span

from spanmill.client import Client, RequestError
from spanmill.client.connection import segment
from spanmill.client.otlp_import import Imported, add_to, import_contents
from spanmill.transfer.formats.base import Record

T = TypeVar("T")

IDS_IN_A_URL = 100
_IDS_IN_A_FILTER = 1000
_PROJECT_KEY = "openinference.project.name"
_LATEST_SECOND = 2**63 // 10**9 - 2


def in_steps(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def send_spans(client: Client, resources: Iterable[ResourceSpans], project: str | None) -> Imported:
    """Store the spans whose ids are new to their project.

    Other tools round times, so the server would not see such a copy as a resend of a span that an
    app sent to both.
    """
    by_project: dict[str, ExportTraceServiceRequest] = defaultdict(ExportTraceServiceRequest)
    for resource in resources:
        named = (
            a.value.string_value for a in resource.resource.attributes if a.key == _PROJECT_KEY
        )
        by_project[project or next(named, "") or "default"].resource_spans.append(resource)
    done = Imported(spans=0, rejected=0, reasons=[], skipped=0)
    for name, request in by_project.items():
        scopes = [scope for resource in request.resource_spans for scope in resource.scope_spans]
        stored = _stored_ids(client, name, [span for scope in scopes for span in scope.spans])
        for scope in scopes if stored else ():
            new = [s for s in scope.spans if (s.trace_id.hex(), s.span_id.hex()) not in stored]
            done["spans"] += len(scope.spans) - len(new)
            del scope.spans[:]
            scope.spans.extend(new)
        if any(scope.spans for scope in scopes):
            body = request.SerializeToString()
            add_to(done, import_contents(client.connection, "The converted spans", body, name))
    return done


def _stored_ids(client: Client, project: str, spans: list[Span]) -> set[tuple[str, ...]]:
    found: set[tuple[str, ...]] = set()
    for step in in_steps(spans, _IDS_IN_A_FILTER):
        seconds = [min(span.start_time_unix_nano // 10**9, _LATEST_SECOND) for span in step]
        since, until = (
            datetime.fromtimestamp(s, UTC) for s in (min(seconds) - 1, max(seconds) + 2)
        )
        where = f"span_id in {[span.span_id.hex() for span in step if len(span.span_id) == 8]}"
        try:
            with client.spans.stream(
                project, where, select={"t": "trace_id", "s": "span_id"}, since=since, until=until
            ) as stream:
                for batch in stream:
                    found.update(zip(batch["t"].to_pylist(), batch["s"].to_pylist(), strict=True))
        except RequestError as error:
            if error.status not in (403, 404):  # A key that only sends, or a new project.
                raise
            break
    return found


def send_annotations(
    client: Client, project: str | None, target: str, annotations: Sequence[Record]
) -> list[str]:
    """Store the annotations that the project lacks, and return why any were refused.

    One that is there stays as it is, since a person may have changed it.
    """
    connection, key = client.connection, "span_id" if target == "document" else f"{target}_id"
    listing = f"/v1/projects/{segment(project or 'default')}/{target}_annotations"
    path, post = f"/v1/{target}_annotations", partial(_post, client, project or "default")
    refusals = []
    for step in in_steps(annotations, IDS_IN_A_URL):
        ids: dict[str, Any] = {f"{key}s": sorted({each[key] for each in step})}
        stored = {_identity(each, key) for each in connection.pages(listing, **ids)}
        new = [each for each in step if _identity(each, key) not in stored]
        together: dict[str | None, list[Record]] = defaultdict(list)
        for each in new:
            if each["name"] == "note" and target != "document":
                note = each | {"note": each["result"]["explanation"] or ""}
                refusals += post(f"/v1/{target}_notes", note, each.get("author"))
            else:
                together[each.get("author")].append(each)
        for author, some in together.items():
            # One bad annotation has its whole request refused, so then each goes on its own.
            if post(path, some, author):
                refusals += [why for each in some for why in post(path, [each], author)]
    return refusals


def _identity(annotation: Record, key: str) -> tuple[Any, ...]:
    parts = key, "name", "annotator_kind", "document_position"
    return *map(annotation.get, parts), annotation.get("identifier") or ""


def _post(client: Client, project: str, path: str, data: Any, author: str | None) -> list[str]:
    try:
        client.connection.call("POST", path, {"data": data, "reviewer": author}, project=project)
    except RequestError as error:
        return [str(error)]
    return []
