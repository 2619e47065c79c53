"""The version that Phoenix's clients ask for. They turn features off for lower ones."""

from fastapi import APIRouter
from starlette.responses import PlainTextResponse

PHOENIX_VERSION = "20.26.1"


def router() -> APIRouter:
    routes = APIRouter(tags=["projects"])

    @routes.get("/arize_phoenix_version", response_class=PlainTextResponse)
    async def phoenix_version() -> str:
        return PHOENIX_VERSION

    return routes
