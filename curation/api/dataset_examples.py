"""Routes for a dataset's examples. In a request, an example is its `id` or its `node_id`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from collector.api.wire import Json, node_key, one, page
from collector.contract.base import One, Page
from curation.api.dataset_requests import (
    Cursor,
    Limit,
    Selected,
    VersionName,
    dataset_router,
    next_cursor,
    version_of,
    write_context,
)
from curation.api.dataset_wire import (
    change_json,
    dataset_node_id,
    example_json,
    example_node_id,
    example_ref,
    source_json,
    version_node_id,
)
from curation.contract.datasets import (
    BulkEdit,
    DatasetChange,
    DatasetExample,
    DatasetWrite,
    ExampleDeletion,
    ExampleEdit,
    ExampleListing,
    ExampleSource,
    LinkedExample,
    NewExample,
)
from curation.datasets.content import new_content
from curation.datasets.model import Example
from curation.datasets.service import Datasets


def example_routes(datasets: Datasets) -> APIRouter:
    router = dataset_router()

    def with_status(examples: list[Example]) -> list[DatasetExample]:
        replies = [example_json(example) for example in examples]
        sources = datasets.links.resolve([e.source for e in examples if e.source])
        for reply, source in zip((r for r in replies if r["source"]), sources, strict=True):
            reply["source"] = source_json(source)
        return replies

    @router.get("/{dataset:name}/examples/{example:path}")
    def get_example(
        dataset: str, example: str, version_id: VersionName = None
    ) -> Json[One[DatasetExample]]:
        version = version_of(datasets, dataset, version_id)
        return one(with_status([datasets.examples.get(version, example_ref(example))])[0])

    @router.patch("/{dataset:name}/examples/{example:path}")
    def edit_example(
        request: Request, dataset: str, example: str, body: ExampleEdit
    ) -> Json[One[DatasetChange]]:
        return edit_examples(request, dataset, BulkEdit(examples=[example], **dict(body)))

    @router.delete("/{dataset:name}/examples/{example:path}")
    def delete_example(
        request: Request, dataset: str, example: str, write: Annotated[DatasetWrite, Query()]
    ) -> Json[One[DatasetChange]]:
        return delete_examples(request, dataset, ExampleDeletion(examples=[example], **dict(write)))

    @router.get("/{dataset:name}/examples")
    def list_examples(
        dataset: str,
        selection: Selected,
        version_id: VersionName = None,
        cursor: Cursor = 0,
        limit: Annotated[int | None, Query(ge=1, le=10_000, description="By default all.")] = None,
        check_sources: Annotated[bool, Query(description="Look up each source's status.")] = False,
    ) -> Json[Page[ExampleListing]]:
        """List a version's examples, in the order in which they were made."""
        version = version_of(datasets, dataset, version_id)
        datasets.examples.check_splits(version, selection.splits)
        found = datasets.examples.page(version, selection, cursor, limit + 1 if limit else -1)
        shown = found[:limit]
        data: ExampleListing = {
            "dataset_id": dataset_node_id(version.dataset_id),
            "version_id": version_node_id(version.id),
            "filtered_splits": list(selection.splits),
            "total": datasets.examples.count(version, selection) if limit or cursor else len(found),
            "examples": with_status(shown) if check_sources else list(map(example_json, shown)),
        }
        return page(data, next_cursor(found, limit, lambda e: e.id) if limit else None)

    @router.patch("/{dataset:name}/examples")
    def edit_examples(request: Request, dataset: str, body: BulkEdit) -> Json[One[DatasetChange]]:
        """Replace the given parts of each example."""
        parts = {name: getattr(body, name) for name in ("input", "output", "metadata", "splits")}
        by = write_context(datasets, dataset, request, body)
        dataset_id = version_of(datasets, dataset).dataset_id
        change = datasets.edits.edit(dataset_id, map(example_ref, body.examples), **parts, by=by)
        return one(change_json(change))

    @router.post("/{dataset:name}/examples/delete")
    def delete_examples(
        request: Request, dataset: str, body: ExampleDeletion
    ) -> Json[One[DatasetChange]]:
        dataset_id = version_of(datasets, dataset).dataset_id
        by = write_context(datasets, dataset, request, body)
        return one(
            change_json(datasets.edits.delete(dataset_id, map(example_ref, body.examples), by))
        )

    @router.post("/{dataset:name}/examples")
    def add_example(request: Request, dataset: str, body: NewExample) -> Json[One[DatasetChange]]:
        """Add one example. An input that the dataset has already is refused."""
        content = new_content(
            body.input, body.output or {}, body.metadata or {}, splits=body.splits or ()
        )
        by = write_context(datasets, dataset, request, body)
        dataset_id = version_of(datasets, dataset).dataset_id
        return one(change_json(datasets.edits.add(dataset_id, content, by)))

    @router.get("/{dataset:name}/sources")
    def list_example_sources(
        dataset: str,
        example: str,
        version_id: VersionName = None,
        cursor: Cursor = 0,
        limit: Limit = 100,
    ) -> Json[Page[list[ExampleSource]]]:
        """The spans that an example links to, oldest first, each with its status."""
        version = version_of(datasets, dataset, version_id)
        found = datasets.examples.get(version, example_ref(example))
        sources = datasets.links.of_example(version, found.id, cursor, limit)
        following = str(cursor + limit) if cursor + limit < found.span_count else None
        return page([source_json(source) for source in sources], following)

    return router


def link_routes(datasets: Datasets) -> APIRouter:
    router = APIRouter(tags=["datasets"])

    @router.get("/v1/dataset_links")
    def list_dataset_links(span_id: str) -> Json[Page[list[LinkedExample]]]:
        """The examples, in each dataset's latest version, that link to a span."""
        plain = node_key("Span", span_id) or span_id.lower()
        return page(
            [
                {
                    "dataset_id": dataset_node_id(holder.dataset_id),
                    "dataset_name": holder.dataset_name,
                    "example_id": holder.example_key or example_node_id(holder.example_id),
                    "example_node_id": example_node_id(holder.example_id),
                    "review": holder.review,
                }
                for holder in datasets.links.holders([plain]).get(plain, [])
            ]
        )

    return router
