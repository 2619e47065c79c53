"""With keys required, every route and both protocols are guarded."""

import json
import re
import ssl

import grpc
import httpx
import pytest
import trustme
from fastapi.routing import iter_route_contexts
from phoenix.client import Client as PhoenixClient

import spanmill
from spanmill.server.access.guard import PROBES
from spanmill.server.app import create_app
from spanmill.server.services import open_services
from spanmill.server.settings import Settings
from tests.support.otlp import request, span
from tests.support.server import Server
from tests.support.transports import EXPORT, TRANSPORTS

CONFIG = "access.allowed_hosts = ['traces.example']"
SCOPES = ("ingest", "read", "write", "admin")
# Every route that takes a body and yet needs less, or more, than the `write` scope.
READING_POSTS = {
    "/v1/spans",
    "/v1/projects/{project:path}/query",
    "/v1/projects/{project:path}/topics",
    "/v1/projects/{project:path}/embeddings",
    "/v1/comparisons",
    "/v1/comparisons/examples",
    "/playground/variables",
    "/playground/reply",
}
OTLP_PATHS = {"/v1/traces", "/v1/logs", "/v1/metrics"}
INGEST_PATHS = {*OTLP_PATHS, "/v1/projects/{project:path}/spans"}
ADMIN_PATHS = ("/v1/keys", "/v1/backup", "/v1/erasures", "/v1/compaction")
# Only an admin sets a webhook's address, or reads the secret that signs its messages.
ADMIN_ROUTES = {
    ("POST", "/v1/alerts"),
    ("PUT", "/v1/alerts/{alert}/webhook"),
    ("GET", "/v1/alerts/{alert}/secret"),
}


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def shown_key(server):
    return re.search(r"smk_\S+", server.banner)[0]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    own = Server(tmp_path_factory.mktemp("guarded") / "data", config=CONFIG)
    yield own
    own.kill()


@pytest.fixture(scope="module")
def keys(guarded):
    def create(scope):
        body = {"name": scope, "scopes": [scope]}
        created = guarded.http.post("/v1/keys", json=body, headers=bearer(shown_key(guarded)))
        return created.json()["data"]["key"]

    return {scope: create(scope) for scope in SCOPES}


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    """The method and path of everything that the app serves, pages included."""
    with open_services(Settings(data_dir=tmp_path_factory.mktemp("routes"))) as services:
        found = iter_route_contexts(create_app(services).routes)
        return {(method, route.path) for route in found for method in route.methods or ["GET"]}


def call(server, method, path, **headers):
    return server.http.request(method, re.sub(r"\{.*?\}", "1", path), headers=headers)


def test_every_route_needs_a_key(guarded, routes):
    assert len(routes) > 80
    for method, path in routes:
        if path not in (*PROBES, "/sign-in", "/sign-out", "/static"):
            for headers in ({}, bearer("smk_wrong"), {"cookie": "spanmill_session=wrong"}):
                assert call(guarded, method, path, **headers).status_code == 401, (method, path)


def test_each_scope_opens_only_its_routes(guarded, keys, routes):
    for method, path in routes:
        if path in (*PROBES, "/sign-in", "/sign-out", "/static") or method == "HEAD":
            continue
        if path.startswith(ADMIN_PATHS) or (method, path) in ADMIN_ROUTES:
            allowed = set()
        elif path in INGEST_PATHS and (method == "POST" or path in OTLP_PATHS):
            allowed = {"ingest", "write"}
        elif method == "GET" or path in READING_POSTS:
            allowed = {"read", "write"}
        else:
            allowed = {"write"}
        status = {s: call(guarded, method, path, **bearer(keys[s])).status_code for s in SCOPES[:3]}
        assert {scope for scope in status if status[scope] != 403} == allowed, (method, path)


@pytest.mark.parametrize("name", ["grpc", "protobuf", "json-gzip"])
def test_exports_need_the_ingest_scope(guarded, keys, name):
    def meaning(**headers):
        return TRANSPORTS[name].send(guarded, request("p", span()), **headers).meaning

    assert meaning() == meaning(**bearer("wrong")) == "no key"
    assert meaning(**bearer(keys["read"])) == "forbidden"
    assert meaning(**bearer(keys["ingest"])) == "ok"


def test_the_phoenix_client_brings_its_key(guarded, keys, monkeypatch):
    monkeypatch.setenv("PHOENIX_API_KEY", keys["read"])
    assert "default" in [p["name"] for p in PhoenixClient(base_url=guarded.url).projects.list()]


def test_a_proxy_may_use_its_own_name(guarded, keys):
    headers = bearer(keys["ingest"]) | {"origin": "https://traces.example"}
    for host in ("traces.example", "127.0.0.1"):
        guarded.send(request("p", span()), host=host, **headers)
    assert call(guarded, "GET", "/v1/status", host="other.example").status_code == 403


def test_a_key_is_created_listed_and_revoked_from_the_command_line(guarded, keys):
    def command(*arguments, key=keys["admin"]):
        return guarded.cli(*arguments, env={"SPANMILL_API_KEY": key})

    key = command("keys", "create", "ci", "--scope", "read").stdout.strip()
    assert command("status", key=key).returncode == 0
    listed = command("keys", "list", "--json").stdout
    assert key not in listed
    assert {k["name"]: k["scopes"] for k in json.loads(listed)}["ci"] == ["read"]
    assert command("keys", "revoke", "ci").returncode == 0
    refused = command("status", key=key)
    assert (refused.returncode, "revoked" in refused.stderr) == (2, True)


def test_a_browser_signs_in_and_out(guarded, keys):
    with httpx.Client(base_url=guarded.url, headers={"accept": "text/html"}) as browser:
        assert (
            browser.get("/datasets?q=a").headers["location"] == "/sign-in?next=%2Fdatasets%3Fq%3Da"
        )
        assert browser.post("/sign-in", data={"key": keys["ingest"]}).status_code == 403
        for wanted, target in (("//page.example", "/"), ("/\\page.example", "/"), ("/a?b", "/a?b")):
            signed_in = browser.post("/sign-in", data={"key": keys["read"], "next": wanted})
            assert signed_in.headers["location"] == target
        cookie = signed_in.headers["set-cookie"]
        assert "HttpOnly" in cookie and keys["read"] not in cookie
        assert browser.get("/").status_code == 200
        assert browser.post("/v1/projects", json={"name": "p"}).status_code == 403
        browser.post("/sign-out")
        assert browser.get("/", headers={"cookie": cookie.partition(";")[0]}).status_code == 303


def test_the_first_key_is_shown_once_and_stored_nowhere(start_server):
    server = start_server(config=CONFIG)
    key = shown_key(server)
    server.send(request("p", span(attributes={"input.value": "a private matter"})), **bearer(key))
    server.stop()
    server.start()
    assert "smk_" not in server.banner
    assert call(server, "GET", "/v1/keys", **bearer(key)).status_code == 200
    for path in (server.log, *(each for each in server.data_dir.rglob("*") if each.is_file())):
        assert key.encode() not in path.read_bytes()
    assert "private matter" not in server.log.read_text()


def test_tls_and_a_configured_key_work_on_both_protocols(start_server, tmp_path):
    authority, key = trustme.CA(), "a-long-enough-configured-key"
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    server = start_server(
        config=f"{CONFIG}\ntls = {{cert_file = 'cert.pem', key_file = 'key.pem'}}",
        env={"SPANMILL_ACCESS__ADMIN_KEY": key},
    )
    assert server.url.startswith("https://") and "smk_" not in server.banner

    credentials = grpc.ssl_channel_credentials(authority.cert_pem.bytes())
    with grpc.secure_channel(server.grpc, credentials) as channel:
        body = request("p", span()).SerializeToString()
        channel.unary_unary(EXPORT)(body, timeout=30, metadata=list(bearer(key).items()))
    authority.configure_trust(trusting := ssl.create_default_context())
    status = httpx.get(f"{server.otlp_url}/v1/status", verify=trusting, headers=bearer(key))
    assert status.json()["data"]["accepted_spans"] == 1


def test_a_refused_import_says_why(guarded, keys, tmp_path):
    (path := tmp_path / "spans.pb").write_bytes(request("p", span()).SerializeToString())
    refused = guarded.cli("import", path, env={"SPANMILL_API_KEY": keys["read"]})
    assert "lacks the 'ingest' scope" in refused.stderr


def test_a_reader_keeps_no_example_from_reviewers(guarded, keys, project):
    def open_review(scope, **params):
        url = f"{guarded.url}/datasets/{project}/review"
        page = httpx.get(url, params=params, headers=bearer(keys[scope]), trust_env=False).text
        return re.search('data-example="(.*?)"', page)[1]

    with spanmill.Client(guarded.url, api_key=keys["write"]) as writer:
        writer.datasets.add(project, [{"id": "a", "input": {"q": "a"}}])
        writer.datasets.review(project, "reopen", "a")
    shown = open_review("read")
    assert shown
    assert open_review("read", example=shown) == open_review("write") == shown
    assert not open_review("admin")
