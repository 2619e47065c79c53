"""Without keys, a web page must not reach the server on its user's machine."""

import pytest

from spanmill.server.access.settings import AccessSettings
from tests.support.otlp import request, span
from tests.support.stored import listed_spans
from tests.support.transports import JSON, Http


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:6006", 200),
        ("LOCALHOST", 200),
        ("[::1]:6006", 200),
        ("rebound.example:6006", 403),
        ("127.0.0.1.rebound.example", 403),
        ("localhost.rebound.example", 403),
        ("[", 403),
    ],
)
def test_a_foreign_host_is_refused(server, host, status):
    for path in ("/v1/status", "/"):
        assert server.http.get(path, headers={"host": host}).status_code == status


@pytest.mark.parametrize("origin", ["https://page.example", "null", "http://localhost:1"])
def test_a_foreign_origin_changes_nothing(server, project, origin):
    assert Http(JSON).send(server, request(project, span()), origin=origin).meaning == "forbidden"
    assert listed_spans(server, project) == []
    refused = server.http.post("/v1/projects", json={"name": project}, headers={"origin": origin})
    assert refused.status_code == 403
    assert "access.allowed_origins" in refused.json()["detail"]
    read = server.http.get("/v1/status", headers={"origin": origin})
    assert "access-control-allow-origin" not in read.headers


def test_our_own_origin_is_accepted(server, project):
    server.send(request(project, span()), origin=server.url)
    assert len(listed_spans(server, project)) == 1


def test_an_allowed_origin_can_export_from_a_browser(start_server):
    origin = "https://shop.example"
    server = start_server(config=f"access.allowed_origins = ['{origin}']")
    asked = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "content-type",
    }
    preflight = server.http.options("/v1/traces", headers={"origin": origin, **asked})
    sent = server.send(request("p", span()), origin=origin)
    for response in (preflight, sent):
        assert response.headers["access-control-allow-origin"] == origin


@pytest.mark.parametrize(
    ("host", "settings", "needed"),
    [
        ("127.0.0.1", {}, False),
        ("::1", {}, False),
        ("localhost", {}, False),
        ("0.0.0.0", {}, True),
        ("::", {}, True),
        ("", {}, True),
        ("traces.example", {"require_keys": False}, True),
        ("127.0.0.1", {"allowed_hosts": ["traces.example"]}, True),
    ],
)
def test_keys_are_needed_wherever_other_machines_get_in(host, settings, needed):
    assert AccessSettings(**settings).needs_keys(host) is needed


def test_a_body_past_the_limit_is_refused_before_it_is_read(start_server):
    server = start_server(config="limits.request_mib = 1")
    for content in (b" " * 2**21, iter([b" " * 2**19] * 4)):
        refused = server.http.post("/v1/keys", content=content)
        assert refused.status_code == 413
        assert "1 MiB" in refused.json()["detail"]
