"""Routes for datasets. In a path, a dataset is its id or its name."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query

from collector.api.author import Author
from collector.api.wire import Json, one, page
from collector.contract.base import One, Page
from curation.api.dataset_examples import example_routes, link_routes
from curation.api.dataset_exports import export_routes
from curation.api.dataset_requests import (
    Cursor,
    Limit,
    VersionName,
    dataset_router,
    next_cursor,
    version_of,
)
from curation.api.dataset_uploads import upload_routes
from curation.api.dataset_versions import version_routes
from curation.api.dataset_wire import dataset_json, dataset_ref, version_json, version_ref
from curation.api.review import review_routes
from curation.contract.datasets import DatasetInfo, DatasetSummary, DatasetUpdate, NewDataset
from curation.datasets.service import Datasets
from curation.review.service import Reviews


def routers(datasets: Datasets, reviews: Reviews) -> list[APIRouter]:
    # A name can hold slashes, so a route is tried before any other whose path its own extends.
    return [
        link_routes(datasets),
        example_routes(datasets),
        review_routes(datasets, reviews),
        version_routes(datasets, reviews),
        upload_routes(datasets),
        export_routes(datasets),
        _dataset_routes(datasets),
    ]


def _dataset_routes(datasets: Datasets) -> APIRouter:
    router = dataset_router()

    @router.get("")
    def list_datasets(
        name: Annotated[str | None, Query(description="Only the one with this name.")] = None,
        search: str = "",
        cursor: Cursor = 0,
        limit: Limit = 100,
    ) -> Json[Page[list[DatasetInfo]]]:
        """List datasets, newest first."""
        if name is not None:
            return page([dataset_json(named)] if (named := datasets.find(name)) else [])
        found = datasets.page(search, cursor or None, limit + 1)
        following = next_cursor(found, limit, lambda dataset: dataset.id)
        return page([dataset_json(dataset) for dataset in found[:limit]], following)

    @router.post("")
    def create_dataset(body: NewDataset, author: Author) -> Json[One[DatasetInfo]]:
        """Create an empty dataset."""
        return one(
            dataset_json(datasets.create(body.name, body.description, body.metadata, author))
        )

    @router.get("/{dataset:name}/summary")
    def summarise_dataset(
        dataset: str, version_id: VersionName = None
    ) -> Json[One[DatasetSummary]]:
        """A version, with its examples counted by split and by review state."""
        version = version_of(datasets, dataset, version_id)
        return one({**version_json(version), **datasets.examples.summary(version)})

    @router.get("/{dataset:name}")
    def get_dataset(dataset: str, version_id: str | None = None) -> Json[One[DatasetInfo]]:
        """With `version_id`, the count of examples and the version are that version's."""
        found = datasets.get(dataset_ref(dataset))
        if version_id:
            found = replace(found, latest=datasets.version(found.id, version_ref(version_id)))
        return one(dataset_json(found))

    @router.patch("/{dataset:name}")
    def update_dataset(dataset: str, body: DatasetUpdate) -> Json[One[DatasetInfo]]:
        found = datasets.get(dataset_ref(dataset))
        return one(dataset_json(datasets.update(found.id, **dict(body))))

    @router.delete("/{dataset:name}", status_code=204)
    def delete_dataset(dataset: str) -> None:
        """Delete a dataset with its versions and the experiments on them."""
        datasets.delete(datasets.get(dataset_ref(dataset)).id)

    return router
