import pytest

from tests.support.otlp import request, span
from tests.support.traffic import at, frame


def test_failures_group_by_signature_and_each_filter_selects_its_group(
    server, phoenix, client, project
):
    timeouts = [
        span("lookup", at=n * 60, error=TimeoutError(f"order {n} for 'user{n}' took {n}.5s"))
        for n in range(3)
    ]
    others = [
        span("lookup", error=ValueError("order 1 for 'x' took 2s")),
        span("lookup", error="order 1 for 'x' took 2s"),
        span('it\'s "odd"\n\0', error="100% \\ can't: 东京 \x1b context.span_id"),
        span("silent", status={"code": 2}),
    ]
    server.send(request(project, *timeouts, *others, span("lookup")))
    report = client.spans.failures(project)
    top = report["groups"][0]
    assert [group["count"] for group in report["groups"]] == [3, 1, 1, 1, 1]
    assert (top["exception_type"], top["error_pattern"]) == (
        "TimeoutError",
        "order <*> for <*> took <*>",
    )
    assert (top["first_time"], top["last_time"]) == (at(0).isoformat(), at(120).isoformat())
    assert top["sample"]["message"] == "order 2 for 'user2' took 2.5s"
    assert len(top["counts"]) == report["timeline"]["slices"]
    for group in report["groups"]:
        selected = frame(phoenix, project, group["filter"]).index
        assert len(selected) == group["count"] == sum(group["counts"])
        assert group["sample"]["span_id"] in selected
    assert client.spans.failures(project, limit=4)["truncated"]


def test_a_groups_filter_keeps_the_range_and_the_condition(server, client, project):
    server.send(request(project, *(span("a", None, {"n": n}, at=n, error="x") for n in range(6))))
    found = client.spans.failures(project, "n < 3 or n > 3 # not 3", since=at(1), until=at(5))
    [group] = found["groups"]
    assert group["count"] == client.spans.count(project, group["filter"]) == 3
    assert client.spans.count(project, group["signature_filter"]) == 5


def test_trends(server, client, project):
    halves = {
        "new": (0, 3),
        "stopped": (3, 0),
        "rising": (2, 30),
        "falling": (30, 2),
        "steady": (5, 7),
    }
    spans = [
        span(name, at=start, error="x")
        for name, counts in halves.items()
        for start, count in zip((0, 1000), counts, strict=True)
        for _ in range(count)
    ]
    server.send(request(project, *spans))
    groups = client.spans.failures(project)["groups"]
    assert {group["name"]: group["trend"] for group in groups} == {name: name for name in halves}


def test_overview(server, client, project):
    roots = [span("root", at=n * 600, ms=100 * (n + 1), error="x" * (n == 2)) for n in range(3)]
    priced = {"llm.token_count.prompt": 10, "llm.cost.total": 0.25}
    unpriced = {"llm.token_count.prompt": 5, "llm.model_name": "home-made"}
    calls = [span("call", "LLM", usage, parent=roots[0], ms=1) for usage in (priced, unpriced)]
    server.send(request(project, *roots, *calls))
    found = client.spans.overview(project)
    totals = found["totals"]
    assert (totals["traces"], totals["spans"], totals["error_rate"]) == (3, 5, 0.2)
    assert (totals["token_count_total"], totals["cost"], totals["unpriced_calls"]) == (15, 0.25, 1)
    assert totals["p50_ms"] == pytest.approx(200)
    assert [point["spans"] for point in found["series"] if point["spans"]] == [3, 1, 1]
    [listed] = (item for item in client.spans.projects() if item["name"] == project)
    assert totals.items() <= listed.items()


def test_an_empty_project(phoenix, client, project):
    phoenix.projects.create(name=project)
    assert client.spans.failures(project)["groups"] == []
    assert client.spans.overview(project)["totals"]["error_rate"] is None
    assert phoenix.traces.get_traces(project_identifier=project) == []
    assert phoenix.sessions.list(project_name=project) == []
