"""Converts between stored datasets, versions and examples and their forms in the API."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

from msgspec import Raw

from collector.api.wire import iso_time, node_id, node_number
from curation.contract.datasets import (
    DatasetChange,
    DatasetExample,
    DatasetInfo,
    DatasetVersion,
    ExampleSource,
)
from curation.datasets.links import LinkedSpan
from curation.datasets.model import Change, Dataset, Example, Link, Ref, Version

# The examples of one version share their time.
_version_time = lru_cache(maxsize=64)(iso_time)
# Stored JSON goes into a reply as it is, without being parsed.
_embedded = cast(Callable[[str], dict[str, Any]], Raw)


def dataset_node_id(dataset_id: int) -> str:
    return node_id("Dataset", dataset_id)


def version_node_id(version_id: int) -> str:
    return node_id("DatasetVersion", version_id)


def example_node_id(example_id: int) -> str:
    return node_id("DatasetExample", example_id)


def dataset_ref(text: str) -> Ref:
    """Read a dataset's id or name."""
    return node_number("Dataset", text) or text


def version_ref(text: str | None) -> Ref | None:
    """Read a version's id, number or tag. None stands for the latest."""
    return (node_number("DatasetVersion", text) or text) if text else None


def example_ref(text: str) -> Ref:
    """Read an example's `node_id` or `id`."""
    return node_number("DatasetExample", text) or text


def dataset_json(dataset: Dataset) -> DatasetInfo:
    return {
        "id": dataset_node_id(dataset.id),
        "name": dataset.name,
        "description": dataset.description,
        "metadata": dataset.metadata,
        "created_at": iso_time(dataset.created_at),
        "updated_at": iso_time(dataset.latest.created_at),
        "example_count": dataset.latest.example_count,
        "version_id": version_node_id(dataset.latest.id),
        "version_number": dataset.latest.number,
    }


def version_json(version: Version) -> DatasetVersion:
    return {
        "version_id": version_node_id(version.id),
        "number": version.number,
        "description": version.description,
        "metadata": {},
        "created_at": iso_time(version.created_at),
        "example_count": version.example_count,
        "added": version.added,
        "updated": version.updated,
        "removed": version.removed,
        "linked": version.linked,
        "author": version.author,
        "tags": list(version.tags),
    }


def change_json(change: Change) -> DatasetChange:
    """Every write answers in the shape that Phoenix gives to an upload."""
    return {
        "dataset_id": dataset_node_id(change.version.dataset_id),
        "version_id": version_node_id(change.version.id),
        "version_number": change.version.number,
        "example_count": change.version.example_count,
        "num_created_examples": change.added,
        "num_updated_examples": change.updated,
        "num_deleted_examples": change.removed,
        "num_linked_spans": change.linked,
        "num_skipped_rows": change.skipped,
    }


def example_json(example: Example) -> DatasetExample:
    node = example_node_id(example.id)
    return {
        "id": example.key or node,
        "node_id": node,
        "input": _embedded(example.input_json),
        "output": _embedded(example.output_json),
        "metadata": _embedded(example.metadata_json),
        "updated_at": _version_time(example.updated_at),
        "source": source_json(example.source) if example.source else None,
        "span_count": example.span_count,
        "splits": list(example.splits),
        "review": example.review,
        "reviewed_by": example.reviewed_by,
    }


def source_json(link: Link | LinkedSpan) -> ExampleSource:
    source: ExampleSource = {
        "span_id": link.span_id,
        "span_node_id": node_id("Span", link.span_id),
        "trace_id": link.trace_id,
        "project": link.project,
    }
    if isinstance(link, LinkedSpan):
        source["status"] = link.status
    return source
