"""What the dataset routes share in reading requests: versions, paging and selections."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Query, Request

from collector.api.author import author_of
from curation.api.dataset_wire import dataset_ref, version_ref
from curation.contract.datasets import DatasetWrite, ReviewState
from curation.datasets.examples import ExampleSelection
from curation.datasets.model import Version, WriteContext
from curation.datasets.service import Datasets

T = TypeVar("T")

Limit = Annotated[int, Query(ge=1, le=10_000)]
Cursor = Annotated[int, Query(ge=0, lt=2**63, description="The `next_cursor` of the last page.")]
VersionName = Annotated[
    str | None, Query(description="An id, a number such as `v3`, or a tag. By default the latest.")
]


def dataset_router() -> APIRouter:
    return APIRouter(prefix="/v1/datasets", tags=["datasets"])


def _selection(
    split: Annotated[list[str], Query(default_factory=list, max_length=100)],
    review: ReviewState | None = None,
    search: str = "",
) -> ExampleSelection:
    return ExampleSelection(split, review, search)


Selected = Annotated[ExampleSelection, Depends(_selection)]


def version_of(datasets: Datasets, dataset: str, version: str | None = None) -> Version:
    found = datasets.get(dataset_ref(dataset))
    return datasets.version(found.id, version_ref(version)) if version else found.latest


def write_context(
    datasets: Datasets, dataset: str, request: Request, body: DatasetWrite
) -> WriteContext:
    base = version_of(datasets, dataset, body.base_version) if body.base_version else None
    return WriteContext(author_of(request, body.reviewer), base)


def next_cursor(fetched: Sequence[T], limit: int, key: Callable[[T], int]) -> str | None:
    """The cursor of the next page, if any. `fetched` was read with one more than the limit."""
    return str(key(fetched[limit - 1])) if len(fetched) > limit else None
