"""Routes for uploading examples, and for looking at an upload first."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from fastapi import APIRouter, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from collector.api.author import author_of
from collector.api.wire import Json, one
from collector.contract.base import One
from collector.errors import InvalidInputError, UnsupportedMediaError
from curation.api.dataset_requests import dataset_router, write_context
from curation.api.dataset_wire import change_json, dataset_ref, example_ref, version_node_id
from curation.contract.dataset_files import (
    FileInspection,
    FileOptions,
    FilePreview,
    FileUpload,
    JsonUpload,
    Upload,
    UploadPreview,
    UploadResult,
)
from curation.datasets.files.columns import ColumnChoice
from curation.datasets.files.preview import preview_file
from curation.datasets.files.reading import UploadedFile, decoded, read_file
from curation.datasets.files.records import json_values
from curation.datasets.files.rows import rows_from_lists
from curation.datasets.service import Datasets
from curation.datasets.upload.earlier import UPLOADED, Uploader
from curation.datasets.upload.rows import ParsedUpload

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)
Options = TypeVar("Options", bound=FileOptions)


class _ReadBody(NamedTuple):
    options: Upload
    parsed: ParsedUpload
    file_name: str = ""


def upload_routes(datasets: Datasets) -> APIRouter:
    router = dataset_router()
    # A small file can unpack to the limit, so only one is read at a time.
    one_at_a_time = asyncio.Lock()

    async def handle(request: Request, work: Callable[[bytes | FormData], T]) -> T:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type == "application/json":
            body = await request.body()
            async with one_at_a_time:
                return await run_in_threadpool(work, body)
        if media_type == "multipart/form-data":
            async with request.form(max_files=1) as form, one_at_a_time:
                return await run_in_threadpool(work, form)
        raise UnsupportedMediaError("Send application/json, or a file as multipart/form-data.")

    def keys_of(name: str | None) -> dict[str, list[str]]:
        found = datasets.find(dataset_ref(name)) if name else None
        return datasets.examples.keys(found.latest) if found else {}

    def read(body: bytes | FormData) -> _ReadBody:
        if isinstance(body, bytes):
            return _read_json(body)
        options, file = _read_form(FileUpload, body)
        parsed = read_file(file, _columns(options), example_ref, keys_of(options.name))
        return _ReadBody(options, parsed, file.name)

    @router.post("/upload", openapi_extra=_body_schema(FileUpload, JsonUpload))
    async def upload_dataset(request: Request, sync: bool = True) -> Json[One[UploadResult]]:
        """Make or change a dataset as one version. It is saved before the reply, `sync` or not."""

        def save(body: bytes | FormData) -> UploadResult:
            options, parsed, file_name = read(body)
            change = datasets.upload(
                dataset_ref(options.name),
                parsed,
                options.action,
                description=options.description,
                message=_message(options, file_name),
                by=write_context(datasets, options.name, request, options),
            )
            return {
                **change_json(change),
                "num_rows": len(parsed.rows),
                "num_bad_span_ids": sum(row.has_bad_span_id for row in parsed.rows),
                "notes": list(change.notes),
            }

        return one(await handle(request, save))

    @router.post("/upload/preview", openapi_extra=_body_schema(FileUpload, JsonUpload))
    async def preview_upload(request: Request) -> Json[One[UploadPreview]]:
        """What the same upload would add, update and delete. Nothing changes."""

        def preview(body: bytes | FormData) -> UploadPreview:
            options, parsed, file_name = read(body)
            uploader = Uploader(author_of(request, options.reviewer), _message(options, file_name))
            base, plan = datasets.preview_upload(
                dataset_ref(options.name), parsed, options.action, uploader
            )
            base_version = version_node_id(base.id) if base else None
            return {**plan, "num_rows": len(parsed.rows), "base_version": base_version}

        return one(await handle(request, preview))

    @router.post("/upload/columns", openapi_extra=_body_schema(FileInspection))
    async def inspect_file(request: Request) -> Json[One[FilePreview]]:
        """A file's columns and first rows."""

        def inspect(body: bytes | FormData) -> FilePreview:
            if isinstance(body, bytes):
                raise UnsupportedMediaError("Send the file as multipart/form-data.")
            options, file = _read_form(FileInspection, body)
            return preview_file(file, keys_of(options.name))

        return one(await handle(request, inspect))

    return router


def _read_json(body: bytes) -> _ReadBody:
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
    return _ReadBody(upload, rows_from_lists(lists, example_ref))


def _read_form(model: type[Options], form: FormData) -> tuple[Options, UploadedFile]:
    if not isinstance(part := form.get("file"), UploadFile):
        raise InvalidInputError("The form needs a file in its part `file`.")
    fields = {key: form.getlist(key) if key.endswith("[]") else form[key] for key in form}
    options = _validated(model, fields)
    about = part.filename or "", part.content_type or "", options.format, options.encoding
    return options, UploadedFile(part.file.read(), *about, options.sheet or None)


def _columns(upload: FileUpload) -> ColumnChoice:
    return ColumnChoice(
        upload.input_keys,
        upload.output_keys,
        upload.metadata_keys,
        [upload.split_key] if upload.split_key else upload.split_keys,
        upload.span_id_key or None,
        upload.example_id_key or None,
        upload.review_key or None,
        upload.match_keys,
    )


def _validated(model: type[Model], value: Any) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problems = [p | {"loc": ("body", *p["loc"])} for p in error.errors(include_input=False)]
        raise RequestValidationError(problems) from error


def _body_schema(form: type[BaseModel], json: type[BaseModel] | None = None) -> dict[str, Any]:
    """These routes read their own bodies, so FastAPI cannot describe them."""
    fields = form.model_json_schema()
    fields["properties"]["file"] = {"type": "string", "format": "binary"}
    fields.setdefault("required", []).append("file")
    content = {"application/json": {"schema": json.model_json_schema()}} if json else {}
    content["multipart/form-data"] = {"schema": fields}
    return {"requestBody": {"required": True, "content": content}}


def _message(options: Upload, file_name: str) -> str:
    return options.message or f"{UPLOADED} {file_name}".strip()
