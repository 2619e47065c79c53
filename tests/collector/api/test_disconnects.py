"""A client that gives up must not leave its query running."""

import queue
import socket
import threading

import httpx
import pytest
import uvicorn
from fastapi import FastAPI

from collector.api import routes
from collector.api.disconnects import StopAbandonedReads
from collector.errors import TooLargeError
from collector.query.prices import Prices
from collector.store.cancellation import QueryCancelledError
from collector.store.limits import QueryLimits
from tests.collector.query.shop import Project
from tests.support.otlp import span
from tests.support.stores import STORES

PAIRS = "any(x.input.value == input.value and x.span_id != span_id for x in trace.spans)"


def long_trace(folder, seconds):
    root = span("root")
    steps = [span("step", "LLM", {"input.value": f"q{n}"}, parent=root) for n in range(12_000)]
    return Project(STORES["duckdb"](folder, Prices({}), QueryLimits(seconds)), root, *steps)


def test_a_loop_over_every_pair_stops_at_the_time_limit(tmp_path):
    project = long_trace(tmp_path, seconds=0.3)
    with pytest.raises(TooLargeError, match="past the limit"):
        project.names(PAIRS)
    project.store.close()


def test_a_query_stops_when_its_client_leaves(tmp_path):
    project, ended, app = long_trace(tmp_path, seconds=60), queue.Queue(), FastAPI()
    for router in routes.routers(project.finder, ingest=None):
        app.include_router(router)
    app.add_exception_handler(QueryCancelledError, lambda request, _: ended.put(request.method))
    app.add_middleware(StopAbandonedReads)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1/projects/{project.name}"
        try:
            with pytest.raises(httpx.ReadTimeout):
                httpx.get(f"{url}/spans", params={"where": PAIRS}, timeout=0.5)
            assert ended.get(timeout=30) == "GET"
            with pytest.raises(httpx.ReadTimeout):
                httpx.post(f"{url}/query", json={"where": PAIRS}, timeout=0.5)
            assert ended.get(timeout=30) == "POST"
        finally:
            server.should_exit = True
            thread.join()
    project.store.close()
