"""Routes for keys."""

from fastapi import APIRouter

from collector.api.wire import NEEDS_ADMIN, Json, iso_time, one, page
from collector.contract.base import One, Page
from collector.contract.keys import CreatedKey, KeyInfo, NewKey
from spanmill.server.access.keys import Keys


def key_router(keys: Keys) -> APIRouter:
    router = APIRouter(tags=["keys"])

    @router.get("/v1/keys", openapi_extra=NEEDS_ADMIN)
    def list_keys() -> Json[Page[list[KeyInfo]]]:
        return page(
            [
                KeyInfo(
                    name=key.name,
                    scopes=list(key.scopes),
                    created_at=iso_time(key.created_at) if key.created_at else None,
                )
                for key in keys.by_digest().values()
            ]
        )

    @router.post("/v1/keys", status_code=201, openapi_extra=NEEDS_ADMIN)
    def create_key(body: NewKey) -> Json[One[CreatedKey]]:
        return one({"name": body.name, "key": keys.create(body.name, body.scopes)}, 201)

    @router.delete("/v1/keys/{name}", status_code=204, openapi_extra=NEEDS_ADMIN)
    def revoke_key(name: str) -> None:
        keys.revoke(name)

    return router
