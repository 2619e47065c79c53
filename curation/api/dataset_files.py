"""Routes for uploading a dataset and exporting it."""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO, Annotated, Any, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.responses import StreamingResponse

from collector.api.wire import Json, one, replies_with
from collector.contract.base import One
from collector.errors import InvalidInputError, UnavailableError, UnsupportedMediaError
from curation.api.dataset_requests import Selected, VersionName, dataset_router, version_of
from curation.api.dataset_wire import (
    change_json,
    dataset_ref,
    example_node_id,
    example_ref,
    version_node_id,
)
from curation.contract.dataset_files import (
    ExportFormat,
    FileUpload,
    JsonUpload,
    Upload,
    UploadResult,
)
from curation.datasets.files.columns import Columns
from curation.datasets.files.exports import MEDIA_TYPES, export
from curation.datasets.files.reading import File, decoded, read_file
from curation.datasets.files.records import json_values
from curation.datasets.files.rows import rows_from_lists
from curation.datasets.service import Datasets
from curation.datasets.upload import Row

_DOWNLOAD_CHUNK = 2**20

UploadT = TypeVar("UploadT", bound=Upload)


def _upload_schema() -> dict[str, Any]:
    form = FileUpload.model_json_schema()
    form["properties"]["file"] = {"type": "string", "format": "binary"}
    form["required"].append("file")
    content = {
        "application/json": {"schema": JsonUpload.model_json_schema()},
        "multipart/form-data": {"schema": form},
    }
    return {"requestBody": {"required": True, "content": content}}


def file_routes(datasets: Datasets) -> APIRouter:
    router = dataset_router()
    # A small file can unpack to the limit, so uploads take turns. Their writes would anyway.
    turn = asyncio.Lock()

    def save(
        upload: Upload, rows: list[Row], message: str, notes: list[str]
    ) -> Json[One[UploadResult]]:
        change = datasets.upload(
            dataset_ref(upload.name),
            rows,
            upload.action,
            description=upload.description,
            message=upload.message or message,
        )
        return one({**change_json(change), "num_rows": len(rows), "notes": notes})

    def upload_json(body: bytes) -> Json[One[UploadResult]]:
        values = [value for _, value in islice(json_values(decoded(body)), 2)]
        if len(values) != 1:
            raise InvalidInputError("The body must be one JSON object.")
        upload = _validated(JsonUpload, values[0])
        lists: dict[str, Sequence[Any]] = {
            "input": upload.inputs,
            "output": upload.outputs or [],
            "metadata": upload.metadata or [],
            "splits": upload.splits or [],
            "span_id": upload.span_ids or [],
            "id": upload.example_ids or [],
        }
        return save(upload, rows_from_lists(lists, example_ref), "Uploaded", [])

    def upload_file(form: FormData) -> Json[One[UploadResult]]:
        if not isinstance(part := form.get("file"), UploadFile):
            raise InvalidInputError("The form needs a file in its part `file`.")
        fields = {key: form.getlist(key) if key.endswith("[]") else form[key] for key in form}
        upload = _validated(FileUpload, fields)
        columns = Columns(
            upload.input_keys,
            upload.output_keys,
            upload.metadata_keys,
            [upload.split_key] if upload.split_key else upload.split_keys,
            upload.span_id_key or None,
            upload.example_id_key or None,
        )
        about = part.filename or "", part.content_type or "", upload.format, upload.encoding
        file = File(part.file.read(), *about, upload.sheet or None)
        rows, notes = read_file(file, columns, example_ref)
        return save(upload, rows, f"Uploaded {file.name}".strip(), notes)

    @router.post("/upload", openapi_extra=_upload_schema())
    async def upload_dataset(request: Request) -> Json[One[UploadResult]]:
        """Make or change a dataset as one version. The answer always comes after it is saved."""
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type == "application/json":
            body = await request.body()
            async with turn:
                return await run_in_threadpool(upload_json, body)
        if media_type == "multipart/form-data":
            async with request.form(max_files=1) as form, turn:
                return await run_in_threadpool(upload_file, form)
        raise UnsupportedMediaError("Send application/json, or a file as multipart/form-data.")

    @router.get("/{dataset:name}/export", **replies_with(*MEDIA_TYPES.values()))
    def export_dataset(
        dataset: str,
        selection: Selected,
        kind: Annotated[ExportFormat, Query(alias="format")] = "jsonl",
        version_id: VersionName = None,
    ) -> StreamingResponse:
        """The `x-examples-*` headers say how many examples were written and left out."""
        version = version_of(datasets, dataset, version_id)
        datasets.examples.check_splits(version, selection.splits)
        # Written out first, so that the counts can go in headers and a fault is an error reply.
        out = tempfile.TemporaryFile(dir=datasets.database.path.parent)  # noqa: SIM115
        try:
            exported = export(datasets.examples, version, selection, kind, example_node_id, out)
            out.flush()
        except OSError as error:
            raise UnavailableError(f"The export could not be written: {error}.") from error
        suffix = "openai.jsonl" if kind == "openai" else kind
        name = f"{datasets.get(version.dataset_id).name}-v{version.number}.{suffix}"
        headers = {
            "content-length": str(out.tell()),
            "content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
            "x-version-id": version_node_id(version.id),
            **{f"x-examples-{what}": str(count) for what, count in vars(exported).items()},
        }
        return StreamingResponse(_contents(out), headers=headers, media_type=MEDIA_TYPES[kind])

    return router


def _validated(model: type[UploadT], value: Any) -> UploadT:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problems = [p | {"loc": ("body", *p["loc"])} for p in error.errors(include_input=False)]
        raise RequestValidationError(problems) from error


def _contents(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_DOWNLOAD_CHUNK):
            yield chunk
