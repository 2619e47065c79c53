"""Routes for erasure, compaction and backup."""

from fastapi import APIRouter
from pydantic import BaseModel, StrictBool
from starlette.responses import StreamingResponse

from collector.api.wire import NEEDS_ADMIN, Json, iso_time, one, page
from spanmill.server.operations.erasure import Erasures
from spanmill.server.operations.upkeep import Upkeep


class NewErasure(BaseModel, extra="forbid"):
    project: str
    where: str
    confirm: StrictBool = False


def upkeep_router(erasures: Erasures, upkeep: Upkeep) -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.post("/v1/erasures", openapi_extra=NEEDS_ADMIN)
    def erase(body: NewErasure) -> Json:
        """Only counts what would go, unless `confirm` is true."""
        return one((erasures.erase if body.confirm else erasures.preview)(body.project, body.where))

    @router.get("/v1/erasures", openapi_extra=NEEDS_ADMIN)
    def list_erasures() -> Json:
        return page(
            [
                vars(record)
                | {
                    "created_at": iso_time(record.created_at),
                    "compacted_at": record.compacted_at and iso_time(record.compacted_at),
                }
                for record in erasures.records()
            ]
        )

    @router.post("/v1/compaction", openapi_extra=NEEDS_ADMIN)
    def compact() -> Json:
        """Answers when the files have been rewritten without what was deleted."""
        return one(upkeep.compact())

    @router.post("/v1/backup", openapi_extra=NEEDS_ADMIN, response_class=StreamingResponse)
    def backup() -> StreamingResponse:
        """A tar archive for `spanmill restore`."""
        archive = upkeep.backup()
        headers = {"content-length": str(archive.size)}
        return StreamingResponse(archive.chunks, headers=headers, media_type="application/x-tar")

    return router
