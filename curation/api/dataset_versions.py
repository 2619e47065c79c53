"""Routes for a dataset's history. In a request, a version is its id, its number or a tag."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from collector.api.wire import Json, one, page
from collector.contract.base import One, Page
from curation.api.dataset_requests import (
    Cursor,
    Limit,
    VersionName,
    dataset_router,
    next_cursor,
    version_of,
    write_context,
)
from curation.api.dataset_wire import (
    change_json,
    example_json,
    example_ref,
    version_json,
)
from curation.contract.datasets import (
    DatasetChange,
    DatasetVersion,
    VersionChoice,
    VersionDiff,
    VersionRestore,
    VersionUndo,
)
from curation.datasets.service import Datasets
from curation.review.service import Reviews


def version_routes(datasets: Datasets, reviews: Reviews) -> APIRouter:
    router = dataset_router()

    @router.get("/{dataset:name}/versions")
    def list_dataset_versions(
        dataset: str,
        example: Annotated[str | None, Query(description="Only those that changed it.")] = None,
        cursor: Cursor = 0,
        limit: Annotated[int, Query(ge=1, lt=2**31)] = 100,
    ) -> Json[Page[list[DatasetVersion]]]:
        """List a dataset's versions, newest first."""
        dataset_id = version_of(datasets, dataset).dataset_id
        ref = example_ref(example) if example else None
        found = datasets.history.versions(dataset_id, cursor or None, limit + 1, ref)
        following = next_cursor(found, limit, lambda version: version.number)
        return page([version_json(version) for version in found[:limit]], following)

    @router.put("/{dataset:name}/tags/{tag:path}")
    def tag_dataset_version(
        dataset: str, tag: str, body: VersionChoice
    ) -> Json[One[DatasetVersion]]:
        """Name a version. A tag that is on another version moves."""
        version = version_of(datasets, dataset, body.version)
        datasets.history.tag(version, tag)
        return one(version_json(datasets.version(version.dataset_id, version.id)))

    @router.delete("/{dataset:name}/tags/{tag:path}", status_code=204)
    def delete_dataset_tag(dataset: str, tag: str) -> None:
        datasets.history.untag(version_of(datasets, dataset).dataset_id, tag)

    @router.get("/{dataset:name}/diff")
    def diff_dataset_versions(
        dataset: str,
        old: Annotated[str | None, Query(description="By default the one before `new`.")] = None,
        new: VersionName = None,
        cursor: Cursor = 0,
        limit: Limit = 100,
    ) -> Json[Page[VersionDiff]]:
        """Compare two versions. The counts are of all differences, and `examples` is one page."""
        after = version_of(datasets, dataset, new)
        if old or after.number > 1:
            before = version_of(datasets, dataset, old or f"v{after.number - 1}")
        else:
            before = None
        diff = datasets.history.diff(before, after, cursor, limit + 1)
        data: VersionDiff = {
            "old": version_json(before) if before else None,
            "new": version_json(after),
            "added": diff.added,
            "updated": diff.updated,
            "removed": diff.removed,
            "examples": [
                {
                    "change": d.kind,
                    "fields": d.fields,
                    "before": example_json(d.before) if d.before else None,
                    "after": example_json(d.after) if d.after else None,
                }
                for d in diff.differences[:limit]
            ],
        }
        return page(data, next_cursor(diff.differences, limit, lambda d: d.example_id))

    @router.post("/{dataset:name}/restore")
    def restore_dataset_version(
        request: Request, dataset: str, body: VersionRestore
    ) -> Json[One[DatasetChange]]:
        """Make a new version in which the examples, by default all, are as they were."""
        version = version_of(datasets, dataset, body.version)
        examples = None if body.examples is None else map(example_ref, body.examples)
        by = write_context(datasets, dataset, request, body)
        return one(change_json(datasets.history.restore(version, examples, by)))

    @router.post("/{dataset:name}/undo")
    def undo_dataset_version(
        request: Request, dataset: str, body: VersionUndo
    ) -> Json[One[DatasetChange]]:
        """Make a new version that takes back what one version did, by default the latest."""
        by = write_context(datasets, dataset, request, body)
        return one(change_json(reviews.undo(version_of(datasets, dataset, body.version), by)))

    return router
