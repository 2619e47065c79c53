"""Routes that tell how the server is doing."""

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest
from starlette.responses import PlainTextResponse, Response

from collector.api.wire import Json, one
from collector.contract.base import One
from collector.contract.operations import ServerStatus
from spanmill.server.node import Node
from spanmill.server.status import StatusMetrics, status_of, trouble


def probe_router(node: Node) -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.get("/healthz", response_class=PlainTextResponse)
    async def alive() -> str:
        """HTTP is the last listener to start, so any answer means that all are up."""
        return "ok"

    @router.get("/readyz", response_class=PlainTextResponse)
    async def ready() -> Response:
        """503 while spans cannot be stored. `/v1/status` says why."""
        return PlainTextResponse(*(("not ready", 503) if trouble(node) else ("ok", 200)))

    @router.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        text = generate_latest(REGISTRY) + generate_latest(StatusMetrics(node))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/v1/status")
    def status() -> Json[One[ServerStatus]]:
        return one(status_of(node))

    return router
