"""The route that exports a dataset."""

import tempfile
from collections.abc import Iterator
from typing import IO, Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query
from starlette.responses import StreamingResponse

from collector.api.wire import replies_with
from collector.errors import UnavailableError
from curation.api.dataset_requests import Selected, VersionName, dataset_router, version_of
from curation.api.dataset_wire import example_node_id, version_node_id
from curation.contract.dataset_files import ExportFormat
from curation.datasets.exports.writing import FILE_KINDS, export
from curation.datasets.service import Datasets

_DOWNLOAD_CHUNK = 2**20


def export_routes(datasets: Datasets) -> APIRouter:
    router = dataset_router()

    @router.get(
        "/{dataset:name}/export", **replies_with(*(kind.media_type for kind in FILE_KINDS.values()))
    )
    def export_dataset(
        dataset: str,
        selection: Selected,
        kind: Annotated[ExportFormat, Query(alias="format")] = "jsonl",
        version_id: VersionName = None,
    ) -> StreamingResponse:
        """Download a version. The `x-examples-*` headers count what was written and left out."""
        version = version_of(datasets, dataset, version_id)
        datasets.examples.check_splits(version, selection.splits)
        # Written out first, so that the counts can go in headers and a fault is an error reply.
        out = tempfile.TemporaryFile(dir=datasets.database.path.parent)  # noqa: SIM115
        try:
            exported = export(datasets.examples, version, selection, kind, example_node_id, out)
            out.flush()
        except OSError as error:
            raise UnavailableError(f"The export could not be written: {error}.") from error
        suffix, media_type, _ = FILE_KINDS[kind]
        name = f"{datasets.get(version.dataset_id).name}-v{version.number}.{suffix}"
        headers = {
            "content-length": str(out.tell()),
            "content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
            "x-version-id": version_node_id(version.id),
            **{f"x-examples-{what}": str(count) for what, count in exported.items()},
        }
        return StreamingResponse(_contents(out), headers=headers, media_type=media_type)

    return router


def _contents(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_DOWNLOAD_CHUNK):
            yield chunk
