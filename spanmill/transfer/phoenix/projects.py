"""Copies a project's spans and annotations, a page at a time."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from collector.contract.base import MAX_REVIEWER_LENGTH
from collector.errors import SpanmillError
from spanmill.client import RequestError
from spanmill.client.connection import segment
from spanmill.transfer.destination import IDS_IN_A_URL, in_steps, send_annotations, send_spans
from spanmill.transfer.formats.base import Record
from spanmill.transfer.formats.phoenix import resource_of
from spanmill.transfer.phoenix.migration import Migration
from spanmill.transfer.phoenix.source import PhoenixError

PAGE_SPANS = 1000
_SAVE_EVERY_S = 5
_SPANS_IN_A_QUERY = 16  # Phoenix allows 50 aliases in a GraphQL query, and each span takes three.
_DOCUMENT_FIELDS = """documentEvaluations {name label score explanation identifier metadata
    annotator_kind: annotatorKind document_position: documentPosition}"""


class Bookmark(msgspec.Struct):
    """How far a project has been copied."""

    cursor: str | None = None
    is_done: bool = False
    had_problems: bool = False
    spans: int = 0
    stored_spans: int = 0
    annotations: dict[str, bool] = {}
    """Whether each was stored, by its id. A trace's turn up again on each page that it reaches."""


class Bookmarks:
    """Records how far each project has been copied.

    Kept in a file until the end, so that a migration which is cut short need not start over.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._saved_at = path, time.monotonic()
        self.by_project: dict[str, Bookmark] = {}
        with suppress(OSError, msgspec.DecodeError):
            self.by_project = msgspec.json.decode(path.read_bytes(), type=dict[str, Bookmark])

    def save_now_and_then(self) -> None:
        if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        self._saved_at = time.monotonic()
        if not self.by_project:
            return
        with suppress(OSError):  # Without the file, a second run is only slower.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_bytes(msgspec.json.encode(self.by_project))

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def copy_project(migration: Migration, bookmarks: Bookmarks, project: Record, name: str) -> None:
    """`name` is the project's name in Spanmill."""
    migration.count("projects", in_phoenix=1)
    with migration.part(f"Project {project['name']!r}"):
        _create(migration, name, project.get("description"))
        mark = bookmarks.by_project.get(name)
        # Start over to try again what was refused, or if Spanmill has lost spans since.
        if not mark or mark.had_problems or migration.client.spans.count(name) < mark.stored_spans:
            mark = bookmarks.by_project[name] = Bookmark()
        total = span_count(migration, project)
        try:
            while not mark.is_done:
                migration.progress(f"Spans of {project['name']}", mark.spans, total)
                before = migration.problems.total()
                _copy_page(migration, project, name, mark)
                mark.had_problems |= migration.problems.total() > before
                bookmarks.save_now_and_then()
        finally:
            migration.count("spans", max(total or 0, mark.spans), mark.stored_spans)
            migration.count("annotations", len(mark.annotations), sum(mark.annotations.values()))
        migration.count("projects", in_spanmill=1)


def span_count(migration: Migration, project: Record) -> int | None:
    counted = migration.phoenix.nodes("Project", [project["id"]], "recordCount")
    return counted[0]["recordCount"] if counted else None


def _create(migration: Migration, name: str, description: str | None) -> None:
    try:
        body = {"name": name, "description": description}
        migration.client.connection.call("POST", "/v1/projects", body)
    except RequestError as error:
        if error.status != 409:
            raise


def _copy_page(migration: Migration, project: Record, name: str, mark: Bookmark) -> None:
    path, about = f"/v1/projects/{segment(project['id'])}", f"Project {project['name']!r}"
    page = migration.phoenix.get(f"{path}/spans", limit=PAGE_SPANS, cursor=mark.cursor)
    spans, resources = page["data"], []
    for span in spans:
        try:
            resources.append(resource_of([span]))
        except (ValueError, TypeError, SpanmillError) as error:
            migration.problems[f"{about}: a span cannot be stored. {error}"] += 1
    sent = send_spans(migration.client, resources, name)
    migration.problems.update(f"{about}: {why}" for why in sent["reasons"])
    for target, found in _annotations(migration, path, spans):
        new = [_signed(migration, each) for each in found if each["id"] not in mark.annotations]
        refusals = send_annotations(migration.client, name, target, new)
        migration.problems.update(f"{about}: an annotation was refused. {why}" for why in refusals)
        mark.annotations |= {each["id"]: n >= len(refusals) for n, each in enumerate(new)}
    mark.spans, mark.stored_spans = mark.spans + len(spans), mark.stored_spans + sent["spans"]
    mark.cursor = page.get("next_cursor")
    mark.is_done = not mark.cursor


def _signed(migration: Migration, annotation: Record) -> Record:
    """A server with keys signs with the key's name, so the metadata names the user too."""
    if not (user_id := annotation.get("user_id")):
        return annotation
    name = migration.user_names.get(user_id) or str(user_id)
    metadata = {"phoenix_user": name} | (annotation.get("metadata") or {})
    return annotation | {"author": name[:MAX_REVIEWER_LENGTH], "metadata": metadata}


def _annotations(
    migration: Migration, path: str, spans: list[Record]
) -> Iterator[tuple[str, list[Record]]]:
    sessions = (span["attributes"].get("session.id") for span in spans)
    for target, ids in (
        ("span", {span["context"]["span_id"] for span in spans}),
        ("trace", {span["context"]["trace_id"] for span in spans}),
        ("session", {str(session) for session in sessions if session is not None}),
    ):
        for step in in_steps(sorted(ids), IDS_IN_A_URL):
            asked = {f"{target}_ids": step, "limit": 1000}
            try:
                yield target, list(migration.phoenix.pages(f"{path}/{target}_annotations", **asked))
            except PhoenixError as error:
                # Phoenix says 404 when none of the sessions is of this project.
                if not (target == "session" and error.status == 404):
                    migration.problems[f"The annotations of {target}s cannot be read. {error}"] = 1
    retrievers = [s for s in spans if any("retrieval.documents" in key for key in s["attributes"])]
    for some in in_steps(retrievers, _SPANS_IN_A_QUERY):
        nodes = migration.phoenix.nodes("Span", [span["id"] for span in some], _DOCUMENT_FIELDS)
        if nodes is None:
            migration.problems["This Phoenix does not tell the annotations of documents."] = 1
            return
        yield (
            "document",
            [
                _document_annotation(span, each)
                for span, node in zip(some, nodes, strict=True)
                for each in node["documentEvaluations"]
            ],
        )


def _document_annotation(span: Record, found: Record) -> Record:
    return found | {
        "id": str([span["id"], found["name"], found["document_position"], found["identifier"]]),
        "span_id": span["context"]["span_id"],
        "result": {part: found[part] for part in ("label", "score", "explanation")},
    }
