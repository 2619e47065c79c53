"""Two collector nodes and one `all` node on one ClickHouse, over HTTP."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

import spanmill
from collector.errors import UnavailableError
from collector.query.language.parse import expr
from spanmill.server.access import shared_keys
from tests.collector.store.test_contract import batch, names
from tests.curation.promotion.conftest import ticket
from tests.support import server as processes
from tests.support.clickhouse_http import PASSWORD, HttpFront
from tests.support.otlp import request, span
from tests.support.stored import listed_spans
from tests.support.stores import open_url

ADMIN = "an-admin-key-that-is-long-enough"
AS_ADMIN = {"authorization": f"Bearer {ADMIN}"}
KEYED = "[access]\nrequire_keys = true\n"
SKEWED = """
import time
real = time.time_ns
time.time_ns = lambda: real() + {seconds} * 10**9
time.time = lambda: time.time_ns() / 1e9
from spanmill.cli.main import main
main()
"""


@pytest.fixture(scope="module")
def front():
    with closing(HttpFront()) as serving:
        yield serving


@pytest.fixture(scope="module")
def nodes(front, tmp_path_factory):
    """One collector's clock is an hour slow, and the other's an hour fast."""
    folder, options = tmp_path_factory.mktemp("nodes"), ("--span-store", front.url("nodes"))
    config = f"{KEYED}admin_key = '{ADMIN}'\n[promotion]\nrule_interval_seconds = 0.05\n"
    started = [processes.Server(folder / "all", *options, config=config)]
    try:
        for name, seconds in (("slow", -3600), ("fast", 3600)):
            command = [sys.executable, "-c", SKEWED.format(seconds=seconds), "serve"]
            command += ["--role", "collector", "--data-dir", folder / name]
            started.append(processes.Server(folder / name, *options, config=KEYED, command=command))
        with spanmill.Client(started[0].url, api_key=ADMIN) as client:
            yield SimpleNamespace(all=started[0], collectors=started[1:], client=client)
    finally:
        for node in started:
            node.kill()


def post(node, project, *spans, key=ADMIN):
    headers = {"content-type": "application/x-protobuf", "authorization": f"Bearer {key}"}
    body = request(project, *spans).SerializeToString()
    return node.http.post("/v1/traces", content=body, headers=headers)


def stored(nodes, project):
    return sorted(each["name"] for each in listed_spans(nodes.all, project, headers=AS_ADMIN))


def wait_until(condition):
    while not condition():
        time.sleep(0.1)


def test_a_collector_only_ingests_and_keeps_nothing(nodes, project):
    collector = nodes.collectors[0]
    assert post(collector, project, span("seen")).status_code == 200
    assert stored(nodes, project) == ["seen"]
    paths = ["/healthz", "/readyz", "/metrics", "/v1/projects", "/v1/keys", "/"]
    statuses = [collector.http.get(path, headers=AS_ADMIN).status_code for path in paths]
    assert statuses == [200, 200, 200, 404, 404, 404]
    assert "is ready" in collector.cli("status", env={"SPANMILL_API_KEY": ADMIN}).stdout
    assert not collector.data_dir.exists()


def test_a_rule_misses_nothing_and_takes_nothing_twice(nodes, project):
    nodes.client.rules.create(project, project, project=project, where="status_code == 'ERROR'")
    tickets = [ticket(str(n), error="boom", at=n % 7 * -100) for n in range(30)]
    # Every third one goes to both collectors at once.
    sends = [(n % 2, made) for n, made in enumerate(tickets)]
    sends = [
        (c, made) for n, (own, made) in enumerate(sends) for c in ((own,) if n % 3 else (0, 1))
    ]
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda send: post(nodes.collectors[send[0]], project, send[1]), sends)
        assert {reply.status_code for reply in replies} == {200}
    nodes.client.rules.wait(project)
    nodes.client.rules.delete(project)
    reply = nodes.all.http.get(f"/v1/datasets/{project}/examples", headers=AS_ADMIN)
    inputs = [example["input"]["input"] for example in reply.json()["data"]["examples"]]
    assert sorted(map(int, inputs)) == list(range(30))
    assert len(stored(nodes, project)) == 30


def test_collectors_follow_the_keys_of_the_all_node(nodes, project):
    def create(name, scope):
        body = {"name": name, "scopes": [scope]}
        return nodes.all.http.post("/v1/keys", json=body, headers=AS_ADMIN).json()["data"]["key"]

    def statuses(key):
        return {post(node, project, key=key).status_code for node in nodes.collectors}

    reader, sender = create("reader", "read"), create("sender", "ingest")
    wait_until(lambda: statuses(sender) == {200})
    assert (statuses(reader), statuses("unknown")) == ({403}, {401})
    nodes.all.http.delete("/v1/keys/sender", headers=AS_ADMIN).raise_for_status()
    wait_until(lambda: statuses(sender) == {401})


@pytest.mark.parametrize("fault", ["is_away", "loses_insert_replies"])
def test_senders_retry_through_an_outage_and_nothing_is_lost(nodes, front, project, fault):
    sent, (first, second) = span("retried", attributes={"new.key": 1}), nodes.collectors
    setattr(front, fault, True)
    try:
        refused = post(first, project, sent)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert first.http.get("/readyz").status_code == 503
        told = [
            nodes.all.http.get(path, headers=AS_ADMIN) for path in ("/v1/status", "/v1/projects")
        ]
        assert [reply.status_code for reply in told] == [200, 503 if fault == "is_away" else 200]
    finally:
        setattr(front, fault, False)
    wait_until(lambda: post(second, project, sent).status_code == 200)
    assert stored(nodes, project) == ["retried"]
    texts = [str(refused.content), *(reply.text for reply in told)]
    texts += [node.banner + node.log.read_text() for node in (nodes.all, first)]
    assert not any(PASSWORD[:4] in text for text in texts)


def test_keys_that_are_missing_or_stale_make_senders_wait(front, monkeypatch):
    with closing(open_url(front.url("keys"))) as store:
        no_keys = pytest.raises(UnavailableError, match="no keys yet")
        with closing(shared_keys.KeyFollower(store)) as follower, no_keys:
            follower.by_digest()
        store.publish("keys", "{}")
        with closing(shared_keys.KeyFollower(store)) as follower:
            assert follower.by_digest() == {}
        monkeypatch.setattr(shared_keys, "TRUSTED_S", 0)
        with pytest.raises(UnavailableError, match="cannot check keys"):
            follower.by_digest()


def test_long_and_many_texts_fit_through_http(front):
    long, odd = "é" * 200_000, "a\t'\\\n\0{p0:String}%s"
    with closing(open_url(front.url("texts"))) as store:
        store.write(batch(odd, span(long), span(odd, at=1), span("1199", at=2)))
        assert names(store, odd, expr("name == a or name == b", a=long, b=odd)) == [odd, long]
        many = " or ".join(f"name == '{n}'" for n in range(600, 1200))
        assert names(store, odd, expr(many)) == ["1199"]


def test_a_start_that_cannot_work_says_why(front, tmp_path):
    def start(*options):
        ports = ("--port", 0, "--grpc-port", 0, "--otlp-http-port", 0)
        done = processes.spanmill("serve", "--data-dir", tmp_path, *ports, *options, timeout=60)
        assert "hunter2" not in done.stdout + done.stderr
        return done.returncode, done.stderr

    code, said = start("--role", "collector")
    assert (code, "--span-store clickhouse://" in said) == (2, True)
    code, said = start("--span-store", front.url("nodes", "hunter2"))
    assert (code, "refused the user or password" in said) == (2, True)
