"""Everything that is served over HTTP."""

from fastapi import FastAPI
from starlette.responses import PlainTextResponse

from collector.api import routes as span_routes
from collector.otlp.http_receiver import otlp_router
from curation.api import datasets, experiments, playground, promotions, prompts
from spanmill import __version__
from spanmill.error_replies import answer_errors
from spanmill.services import Services
from spanmill.web.site import add_pages


def create_app(services: Services) -> FastAPI:
    # FastAPI's documentation pages load scripts from another host; /openapi.json stays.
    app = FastAPI(
        title="Spanmill", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False
    )
    answer_errors(app)
    for router in (
        otlp_router(services.ingest),
        *experiments.routers(services.experiments),
        *span_routes.routers(services.finder, services.ingest),
        *promotions.routers(services.promoter, services.rules),
        *playground.routers(services.playground),
        *datasets.routers(services.datasets),
        *prompts.routers(services.prompts),
    ):
        app.include_router(router)
    add_pages(app, services)

    # HTTP is the last listener to start, so any answer means that all are ready.
    @app.get("/healthz", response_class=PlainTextResponse)
    async def health() -> str:
        return "ok"

    return app
