"""A dataset's versions, and the differences between two of them."""

from fastapi import APIRouter, Request, Response

from collector.errors import NotFoundError
from curation.api.dataset_wire import version_ref
from curation.contract.comparisons import DiffPiece
from curation.datasets.history import Difference
from curation.datasets.model import Example
from curation.services import Services
from spanmill.web.curation.diffs import marked
from spanmill.web.curation.frame import frame_of, missing
from spanmill.web.curation.paging import Position, by_cursor, by_offset
from spanmill.web.payloads import json_text
from spanmill.web.rendering import page_router, render

_VERSIONS_PER_PAGE = 50
_DIFFERENCES_PER_PAGE = 25


def router(services: Services) -> APIRouter:
    pages, datasets = page_router(), services.datasets

    @pages.get("/datasets/{dataset}/versions")
    def list_versions(request: Request, dataset: str, offset: Position = 0) -> Response:
        frame = frame_of(datasets, dataset)
        total = frame.dataset.latest.number
        before = max(total - offset, 0) + 1
        versions = datasets.history.versions(frame.dataset.id, before, _VERSIONS_PER_PAGE)
        pager = by_offset(request, offset, _VERSIONS_PER_PAGE, len(versions), total)
        return render(
            request, "datasets/versions.html", frame=frame, versions=versions, pager=pager
        )

    @pages.get("/datasets/{dataset}/diff")
    def show_diff(
        request: Request, dataset: str, old: str = "", new: str = "", cursor: Position = 0
    ) -> Response:
        frame = frame_of(datasets, dataset)
        try:
            after, before = datasets.version(frame.dataset.id, version_ref(new.strip())), None
            if old.strip() or after.number > 1:
                old = old.strip() or f"v{after.number - 1}"
                before = datasets.version(frame.dataset.id, version_ref(old))
        except NotFoundError as error:
            return missing(request, frame, "Versions", error)
        diff = datasets.history.diff(before, after, cursor, _DIFFERENCES_PER_PAGE + 1)
        shown = diff.differences[:_DIFFERENCES_PER_PAGE]
        return render(
            request,
            "datasets/diff.html",
            frame=frame,
            old=before,
            new=after,
            diff=diff,
            rows=[(difference, _changed_fields(difference)) for difference in shown],
            pager=by_cursor(request, len(diff.differences) > len(shown) and shown[-1].example_id),
        )

    return pages


def _changed_fields(difference: Difference) -> dict[str, list[DiffPiece]]:
    old, new = difference.before, difference.after
    if not (old and new):
        return {}
    return {name: marked(_field(old, name), _field(new, name)) for name in difference.fields}


def _field(example: Example, name: str) -> str:
    match name:
        case "id":
            return example.key or ""
        case "splits":
            return ", ".join(example.splits)
        case "review":
            return (example.review or "").replace("_", " ")
    return json_text(getattr(example, name))
