import time

import pytest

from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.interface import Annotation
from curation.contract.promotions import Promotion
from curation.lineage import SPARED_LINKS
from spanmill import Client
from spanmill.server.operations import retention
from spanmill.server.operations.settings import RetentionSettings
from spanmill.server.services import open_services
from spanmill.server.settings import Settings, load_settings
from tests.support.experiments import TIMES, Suite
from tests.support.otlp import request, span
from tests.support.stored import listed_spans

DAY = 86_400
OLD = -3 * DAY


@pytest.fixture
def services(tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "_STEP_SPANS", 3)
    with open_services(Settings(data_dir=tmp_path / "data")) as opened:
        yield opened


def sweep(services, **limits):
    parts = services.store, services.promoter, services.experiments, services.erasures
    return retention.Retention(RetentionSettings(**limits), *parts, services.rules).sweep("p")


def store(services, *spans, project="p"):
    services.ingest.export(request(project, *spans).SerializeToString())


def names(services, project="p"):
    rows = services.store.select(Query(project, None, {"name": expr("name")}))
    return sorted(rows["name"].to_pylist())


def trace(name, at=0, padding=0, **attributes):
    root = span(name, attributes={"padding": "x" * padding, **attributes}, at=at)
    return root, span(name, parent=root, at=at)


def test_nothing_goes_by_default(services):
    store(services, *trace("ancient", -3000 * DAY))
    assert sweep(services) == 0


def test_a_trace_goes_whole_when_its_newest_span_is_old(services):
    begun, shared = span("long", at=OLD), trace("old", OLD)
    store(services, *shared, begun, *(s for _ in range(4) for s in trace("old", OLD)))
    store(services, *trace("new"), span("long", parent=begun))
    store(services, *shared, project="other")
    assert sweep(services, max_days=2) == 10
    assert names(services) == ["long", "long", "new", "new"]
    assert names(services, "other") == ["old", "old"]


def test_a_wrong_clock_cannot_keep_a_trace_for_ever(services):
    store(services, *trace("future", 400 * DAY))
    assert sweep(services, max_days=1) == 0
    assert sweep(services, max_days=1e-12) == 2


def test_size_removes_the_first_to_arrive_and_does_not_count_the_spared(services):
    traces = [trace(str(n), at=-n, padding=100_000) for n in range(10)]
    store(services, *(root for root, _ in traces))
    store(services, *(child for _, child in traces))
    services.store.annotate([Annotation("trace", traces[1][0].trace_id.hex(), "keep", "y")])
    assert sweep(services, max_mib=0.3) == 12
    assert names(services) == sorted("1789" * 2)
    assert sweep(services, max_mib=0.3) == 0


def test_an_annotation_that_arrives_during_a_sweep_spares_its_trace(services, monkeypatch):
    store(services, *(late := trace("late", OLD)))
    spans = services.store
    expire = spans.expire

    def annotated_first(*arguments):
        spans.annotate([Annotation("span", late[1].span_id.hex(), "keep", "y")])
        return expire(*arguments)

    monkeypatch.setattr(spans, "expire", annotated_first)
    assert sweep(services, max_days=1) == 0


def test_a_server_spares_what_is_annotated_or_linked(start_server):
    server = start_server(
        config="""
        [retention]
        max_days = 1
        every_seconds = 0.1
        [retention.projects.archive]
        """
    )
    reasons = ["span", "trace", "session", "early-link", "removed-example", "run", "evaluation"]
    kept = {
        reason: trace(reason, OLD, **{"session.id": reason, "input.value": reason})
        for reason in reasons
    }
    trace_of = {reason: root.trace_id.hex() for reason, (root, _) in kept.items()}
    suite = Suite(server, "cases", 2, span_ids=[kept["early-link"][1].span_id.hex(), None])
    experiment = suite.experiment(traces=[trace_of["run"].upper(), "not an id"])
    with Client(server.url) as client:
        judged = {"experiment_run_id": next(client.experiments.runs(experiment))["id"], "name": "j"}
        judged |= {"trace_id": trace_of["evaluation"], "result": {"score": 1}}
        suite.post("/v1/experiment_evaluations", TIMES | judged)
        server.send(request("archive", *kept["removed-example"], *trace("unlisted", OLD)))
        client.promotions.run("past", project="archive", where="name == 'removed-example'")
        client.datasets.remove("past", *(e["id"] for e in client.datasets.examples("past")))
    targets = {
        "span": kept["span"][1].span_id.hex(),
        "trace": trace_of["trace"],
        "session": "session",
    }
    for kind, target in targets.items():
        note = {
            f"{kind}_id": target,
            "name": "n",
            "annotator_kind": "HUMAN",
            "result": {"score": 1},
        }
        server.http.post(f"/v1/{kind}_annotations", json={"data": [note]}).raise_for_status()

    expired = trace("expired", OLD, **{"session.id": "over"})
    server.send(request("p", *expired, *(each for both in kept.values() for each in both)))
    while "expired" in (left := sorted(each["name"] for each in listed_spans(server, "p"))):
        time.sleep(0.05)
    assert left == sorted(reasons * 2)
    assert len(listed_spans(server, "archive")) == 4
    sessions = server.http.get("/v1/projects/p/sessions").json()["data"]
    assert sorted(session["session_id"] for session in sessions) == sorted(reasons)


def test_a_sweep_during_a_promotion_spares_its_traces(services, monkeypatch):
    store(services, *trace("old", OLD, **{"input.value": "q"}))
    commit, swept = services.promoter.commit, []

    def after_a_sweep(*arguments, **options):
        swept.append(sweep(services, max_days=1))
        return commit(*arguments, **options)

    monkeypatch.setattr(services.promoter, "commit", after_a_sweep)
    services.promoter.promote(Promotion(project="p", dataset="cases"))
    assert (swept, names(services)) == ([0], ["old", "old"])


def test_an_example_spares_only_a_few_duplicates_and_is_erased_with_any(services):
    traces = [trace("old", OLD + n, **{"input.value": "q", "user.id": f"u{n}"}) for n in range(30)]
    store(services, *(root for root, _ in traces))
    services.promoter.promote(Promotion(project="p", dataset="cases"))
    assert sweep(services, max_days=1) == 30 - 2 * SPARED_LINKS

    erased = services.erasures.erase("p", "user.id == 'u15'", True)
    assert (erased["counts"]["spans"], erased["counts"]["examples"]) == (0, 1)


@pytest.mark.parametrize(
    ("entry", "days", "expected"),
    [
        ("Audit_Logs", 3650, 3650),
        ("Audit_Logs", 7, 7),
        ("AUDIT_LOGS", 3650, 3650),
        ("audit-logs", 3650, 3650),
        ("Audit_Lgos", 3650, 3650),
        ("audit-logs", 7, 30),
        ("checkout", 3650, 30),
    ],
)
def test_a_near_miss_in_a_projects_name_costs_no_data(monkeypatch, entry, days, expected):
    monkeypatch.setenv("SPANMILL_RETENTION__MAX_DAYS", "30")
    monkeypatch.setenv(f"SPANMILL_RETENTION__PROJECTS__{entry}__MAX_DAYS", str(days))
    settings, existing = load_settings(None).retention, {"Audit_Logs", "shop"}
    assert settings.of("Audit_Logs", existing).max_days == expected
    assert settings.of("shop", existing).max_days == 30
