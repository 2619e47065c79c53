"""Routes for erasure, compaction and backup."""

import asyncio
from contextlib import closing, suppress

from fastapi import APIRouter
from starlette.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from collector.api.wire import NEEDS_ADMIN, Json, one, page, replies_with
from collector.contract.base import One, Page
from collector.contract.operations import Compaction, ErasureRecord, ErasureResult, NewErasure
from curation.api.dataset_wire import dataset_ref, example_ref
from spanmill.server.operations.archive import Archive
from spanmill.server.operations.erasure import Erasures
from spanmill.server.operations.maintenance import Maintenance

_TAR = "application/x-tar"
_STALLED_S = 120


class _Download(StreamingResponse):
    """Frees the archive's files as soon as the download ends, is dropped or stalls."""

    def __init__(self, archive: Archive) -> None:
        super().__init__(archive.chunks(), 200, {"content-length": str(archive.size)}, _TAR)
        self._archive = archive

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            await asyncio.wait_for(send(message), _STALLED_S)

        with closing(self._archive), suppress(TimeoutError):
            await super().__call__(scope, receive, send_in_time)


def maintenance_router(erasures: Erasures, maintenance: Maintenance) -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.post("/v1/erasures", openapi_extra=NEEDS_ADMIN)
    def erase(body: NewErasure) -> Json[One[ErasureResult]]:
        """Only counts what would go, unless `confirm` is true."""
        if body.example:
            dataset = dataset_ref(body.dataset) if body.dataset else None
            return one(erasures.erase_example(example_ref(body.example), dataset, body.confirm))
        return one(erasures.erase(body.project or "", body.where or "", body.confirm))

    @router.get("/v1/erasures", openapi_extra=NEEDS_ADMIN)
    def list_erasures() -> Json[Page[list[ErasureRecord]]]:
        return page(erasures.records())

    @router.post("/v1/compaction", openapi_extra=NEEDS_ADMIN)
    def compact() -> Json[One[Compaction]]:
        """Answers when the files have been rewritten without what was deleted."""
        return one(maintenance.compact())

    @router.post("/v1/backup", openapi_extra=NEEDS_ADMIN, **replies_with(_TAR))
    def backup() -> StreamingResponse:
        """A tar archive for `spanmill restore`."""
        return _Download(maintenance.backup())

    return router
