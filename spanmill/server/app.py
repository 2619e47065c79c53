"""Everything that is served over HTTP."""

from fastapi import Depends, FastAPI
from starlette.middleware.cors import CORSMiddleware

from collector.api import routes as span_routes
from collector.api.disconnects import StopAbandonedReads
from collector.api.error_replies import answer_errors
from collector.api.parameters import refuse_unknown_parameters
from collector.otlp.http_receiver import otlp_router
from collector.otlp.ingest import MIB
from curation.api import datasets, experiments, playground, promotions, prompts, topics
from curation.api.alerts import alert_router
from curation.api.judges import judge_router
from curation.api.signals import signal_router
from curation.datasets.files.table import MAX_UPLOAD_BYTES
from spanmill import __version__
from spanmill.server.access.body_limit import BodyLimit
from spanmill.server.access.guard import Guard
from spanmill.server.access.routes import key_router
from spanmill.server.access.sign_in import sign_in_router
from spanmill.server.node import Node
from spanmill.server.openapi import complete_openapi
from spanmill.server.operations.routes import maintenance_router
from spanmill.server.probes import probe_router
from spanmill.server.services import FullNode
from spanmill.web.site import add_pages


def create_app(node: Node) -> FastAPI:
    app = FastAPI(
        title="Spanmill",
        version=__version__,
        # These pages load scripts from another host. /openapi.json stays.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # The OTEL_ variables in a user's shell may well point at this very server.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    answer_errors(app)
    complete_openapi(app)
    app.include_router(otlp_router(node.ingest))
    app.include_router(probe_router(node))
    if isinstance(node, FullNode):
        _add_the_rest(app, node)

    # The last one added is the first to see a request.
    limits, policy = node.settings.limits, node.policy
    app.add_middleware(StopAbandonedReads)
    app.add_middleware(BodyLimit, limits.request_mib * MIB, MAX_UPLOAD_BYTES)
    app.add_middleware(Guard, policy, app.routes, node.ingest)
    if policy.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=list(policy.allowed_origins),
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["retry-after"],
        )
    return app


def _add_the_rest(app: FastAPI, services: FullNode) -> None:
    routers = [
        *experiments.routers(services.experiments),
        topics.router(services.topics, services.finder),
        *span_routes.routers(services.finder, services.ingest, services.topics.rank),
        *promotions.routers(services.promoter, services.rules),
        *playground.routers(services.playground),
        *datasets.routers(services.datasets, services.reviews),
        *prompts.routers(services.prompts),
        signal_router(services.signals),
        alert_router(services.alerts),
        judge_router(services.judges),
        key_router(services.keys),
        sign_in_router(services.policy),
        maintenance_router(services.erasures, services.maintenance),
    ]
    for router in routers:
        app.include_router(router, dependencies=[Depends(refuse_unknown_parameters)])
    add_pages(app, services, services.ingest.tally)
