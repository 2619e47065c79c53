"""`Client.datasets`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, Unpack, cast

import msgspec

from curation.contract.dataset_files import (
    ExportCounts,
    ExportFormat,
    UploadAction,
    UploadPreview,
    UploadResult,
)
from curation.contract.datasets import (
    DatasetChange,
    DatasetExample,
    DatasetInfo,
    DatasetSummary,
    DatasetVersion,
    ExampleSource,
    LinkedExample,
    ReviewState,
    VersionDiff,
)
from spanmill.client.connection import segment
from spanmill.client.review import ReviewCalls, WriteOptions

Record = dict[str, Any]

_PAGE = 2_000
_UPLOADED_LISTS = {
    "input": "inputs",
    "output": "outputs",
    "metadata": "metadata",
    "splits": "splits",
    "span_id": "span_ids",
    "id": "example_ids",
}
_FORM_FIELDS = {
    "inputs": "input_keys[]",
    "outputs": "output_keys[]",
    "metadata": "metadata_keys[]",
    "match": "match_keys[]",
    "split": "split_key",
    "span_id": "span_id_key",
    "example_id": "example_id_key",
}


class ImportOptions(WriteOptions, total=False):
    """The options of an import. The first seven name columns. `action` is `append` by default."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    metadata: Sequence[str]
    match: Sequence[str]
    split: str | None
    span_id: str | None
    example_id: str | None
    action: UploadAction
    description: str | None
    message: str | None
    format: str | None
    encoding: str | None
    sheet: str | None


class Datasets(ReviewCalls):
    """Creates, reads, edits, reviews and exports datasets.

    A dataset is its name or id, and an example its `id` or `node_id`. A version is its id, its
    number (3 or `"v3"`) or a tag, and None is the latest.
    """

    def list(self, search: str | None = None) -> Iterator[DatasetInfo]:
        """List the datasets, newest first."""
        return self._connection.pages("/v1/datasets", search=search)

    def get(self, dataset: str) -> DatasetInfo:
        return self._data(DatasetInfo, "GET", self._path(dataset))

    def summary(self, dataset: str, version: str | int | None = None) -> DatasetSummary:
        """A version, with its examples counted by split and by review state."""
        return self._data(DatasetSummary, "GET", self._path(dataset, "summary"), version_id=version)

    def create(
        self, name: str, description: str | None = None, metadata: Record | None = None
    ) -> DatasetInfo:
        """An empty dataset. `add` and `import_file` make one too, if need be."""
        body = {"name": name, "description": description, "metadata": metadata}
        return self._data(DatasetInfo, "POST", "/v1/datasets", body)

    def update(
        self,
        dataset: str,
        *,
        name: str | None = None,
        description: str | None = None,
        metadata: Record | None = None,
    ) -> DatasetInfo:
        body = {"name": name, "description": description, "metadata": metadata}
        return self._data(DatasetInfo, "PATCH", self._path(dataset), body)

    def delete(self, dataset: str) -> None:
        """Delete a dataset with its versions and the experiments on them."""
        self._connection.call("DELETE", self._path(dataset))

    def add(
        self,
        dataset: str,
        examples: Iterable[Mapping[str, Any]],
        *,
        action: UploadAction = "append",
        description: str | None = None,
        message: str | None = None,
        **write: Unpack[WriteOptions],
    ) -> UploadResult:
        """Add dicts of `input` and any of `output`, `metadata`, `splits`, `span_id` and `id`."""
        given = [*examples]
        lists = {name: [e.get(part) for e in given] for part, name in _UPLOADED_LISTS.items()}
        lists["span_ids"] = [
            example.get("span_id") or (example.get("source") or {}).get("span_id")
            for example in given
        ]
        body = {
            name: values for name, values in lists.items() if any(v is not None for v in values)
        }
        about = {"name": dataset, "action": action, "description": description, "message": message}
        return self._data(UploadResult, "POST", "/v1/datasets/upload", {**body, **about, **write})

    def import_file(
        self, dataset: str, path: str | os.PathLike[str], **options: Unpack[ImportOptions]
    ) -> UploadResult:
        """Add or update examples from a file. An exported file needs no options."""
        return cast(UploadResult, self._send_file("", dataset, path, options))

    def preview_import(
        self, dataset: str, path: str | os.PathLike[str], **options: Unpack[ImportOptions]
    ) -> UploadPreview:
        """What `import_file` would add, update and delete. Nothing changes."""
        return cast(UploadPreview, self._send_file("/preview", dataset, path, options))

    def export(
        self,
        dataset: str,
        to: str | os.PathLike[str] | IO[bytes],
        format: ExportFormat = "jsonl",
        *,
        version: str | int | None = None,
        splits: Sequence[str] = (),
        review: ReviewState | None = None,
        search: str | None = None,
    ) -> ExportCounts:
        """Write a version to a file, and count the examples that were written and left out."""
        params = {"format": format, "version_id": version, "split": splits}
        params |= {"review": review, "search": search}
        with (
            self._connection.stream("GET", self._path(dataset, "export"), None, params) as reply,
            Path(to).open("wb") if isinstance(to, str | os.PathLike) else nullcontext(to) as out,
        ):
            for chunk in reply.iter_bytes():
                out.write(chunk)
        sent = {
            name: reply.headers.get(f"x-examples-{name}") for name in ExportCounts.__annotations__
        }
        return cast(ExportCounts, {name: int(count) for name, count in sent.items() if count})

    def examples(
        self,
        dataset: str,
        version: str | int | None = None,
        *,
        splits: Sequence[str] = (),
        review: ReviewState | None = None,
        search: str | None = None,
        limit: int | None = None,
        check_sources: bool = False,
    ) -> Iterator[DatasetExample]:
        """Read examples.

        `check_sources` says of each span if it is `stored`, `gone` or `unknown`.
        """
        path = self._path(dataset, "examples")
        params: Record = {"version_id": version, "split": splits, "review": review}
        params |= {"search": search, "check_sources": check_sources}
        params["limit"] = min(limit or _PAGE, _PAGE)
        while limit is None or limit > 0:
            reply = self._connection.call("GET", path, **params)
            yield from reply["data"]["examples"][:limit]
            if not reply["next_cursor"]:
                return
            limit = limit and limit - params["limit"]
            params |= {"version_id": reply["data"]["version_id"], "cursor": reply["next_cursor"]}

    def example(
        self, dataset: str, example: str, version: str | int | None = None
    ) -> DatasetExample:
        path = self._path(dataset, f"examples/{segment(example)}")
        return self._data(DatasetExample, "GET", path, version_id=version)

    def sources(
        self, dataset: str, example: str, version: str | int | None = None
    ) -> Iterator[ExampleSource]:
        """The spans that an example links to, with their traces and projects."""
        path = self._path(dataset, "sources")
        return self._connection.pages(path, example=example, version_id=version, limit=_PAGE)

    def holding(self, span_id: str) -> Iterator[LinkedExample]:
        """The datasets, and the examples in them, that link to a span."""
        return self._connection.pages("/v1/dataset_links", span_id=span_id)

    def edit(
        self,
        dataset: str,
        *examples: str,
        input: Record | None = None,
        output: Record | None = None,
        metadata: Record | None = None,
        splits: Sequence[str] | None = None,
        **write: Unpack[WriteOptions],
    ) -> DatasetChange:
        """Replace the parts that are given."""
        parts = {"input": input, "output": output, "metadata": metadata, "splits": splits}
        body = {"examples": examples, **parts, **write}
        return self._data(DatasetChange, "PATCH", self._path(dataset, "examples"), body)

    def remove(self, dataset: str, *examples: str, **write: Unpack[WriteOptions]) -> DatasetChange:
        """Delete examples. Older versions keep them, and no promotion brings them back."""
        body = {"examples": examples, **write}
        return self._data(DatasetChange, "POST", self._path(dataset, "examples/delete"), body)

    def versions(self, dataset: str, example: str | None = None) -> Iterator[DatasetVersion]:
        """List versions, newest first. With an example, only those that changed it."""
        return self._connection.pages(self._path(dataset, "versions"), example=example, limit=_PAGE)

    def tag(self, dataset: str, tag: str, version: str | int | None = None) -> DatasetVersion:
        """Name a version. A tag that is on another version moves."""
        path = self._path(dataset, f"tags/{segment(tag)}")
        return self._data(DatasetVersion, "PUT", path, {"version": _text(version)})

    def untag(self, dataset: str, tag: str) -> None:
        self._connection.call("DELETE", self._path(dataset, f"tags/{segment(tag)}"))

    def diff(
        self,
        dataset: str,
        old: str | int | None = None,
        new: str | int | None = None,
        limit: int | None = None,
    ) -> VersionDiff:
        """Compare versions, with up to `limit` examples. `old` defaults to the one before `new`."""
        path, size = self._path(dataset, "diff"), min(limit or 10_000, 10_000)
        reply = self._connection.call("GET", path, old=old, new=new, limit=size)
        diff: VersionDiff = reply["data"]
        pinned = {
            side: v["version_id"] for side, v in (("old", diff["old"]), ("new", diff["new"])) if v
        }
        while reply["next_cursor"] and (limit is None or len(diff["examples"]) < limit):
            cursor = reply["next_cursor"]
            reply = self._connection.call("GET", path, cursor=cursor, limit=size, **pinned)
            diff["examples"] += reply["data"]["examples"]
        diff["examples"] = diff["examples"][:limit]
        return diff

    def restore(
        self,
        dataset: str,
        version: str | int,
        examples: Sequence[str] | None = None,
        **write: Unpack[WriteOptions],
    ) -> DatasetChange:
        """A new version in which these examples, or all, are as they were in `version`."""
        body = {"version": _text(version), "examples": examples, **write}
        return self._data(DatasetChange, "POST", self._path(dataset, "restore"), body)

    def undo(
        self, dataset: str, version: str | int | None = None, **write: Unpack[WriteOptions]
    ) -> DatasetChange:
        """A new version that takes back what `version` did, and keeps what later ones did."""
        return self._data(
            DatasetChange, "POST", self._path(dataset, "undo"), {"version": _text(version), **write}
        )

    def _send_file(
        self, step: str, dataset: str, path: str | os.PathLike[str], options: ImportOptions
    ) -> Any:
        fields = {_FORM_FIELDS.get(name, name): value for name, value in options.items() if value}
        form = {"name": dataset, "action": "append", **fields}
        # Read whole, since the length of a pipe is not known beforehand.
        files = {"file": (Path(path).name, Path(path).read_bytes())}
        address = f"/v1/datasets/upload{step}"
        with self._connection.stream("POST", address, data=form, files=files) as sent:
            return msgspec.json.decode(sent.read())["data"]


def _text(version: str | int | None) -> str | None:
    return None if version is None else str(version)
