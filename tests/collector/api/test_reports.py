import re
from datetime import timedelta
from itertools import permutations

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


def test_a_failure_counts_once_where_it_began(server, client, project):
    error = KeyError("sku")
    root = span("agent", "AGENT", error=error)
    step = span("step", parent=root, error=error)
    cut = span("model", "LLM", {"llm.finish_reason": "length", "output.value": "It is"})
    tool = span("tool", "TOOL", parent=step, error=error)
    server.send(request(project, root, step, tool, cut, span("fine"), span("fine")))
    report = client.spans.failures(project)
    found = sorted((group["signal"], group["name"], group["count"]) for group in report["groups"])
    assert found == [("exception", "tool", 1), ("truncated", "model", 1)]
    assert [client.spans.count(project, group["filter"]) for group in report["groups"]] == [1, 1]
    assert (report["traces"], report["failure_rate"], report["exception_rate"]) == (4, 0.5, 0.25)
    overview = client.spans.overview(project)
    assert overview["signals"] == {"exception": 1, "truncated": 1}
    assert overview["totals"]["failure_rate"] == 0.5


def test_causes_stay_apart_and_free_text_does_not(server, client, project):
    words = ["".join(letters) for letters in permutations("wxyz")]
    keys = ["sku"] * 9 + words
    spans = [span("price", error=KeyError(key)) for key in keys]
    spans += [span("order", error=KeyError(key)) for key in ("sku", "customer_id")]
    spans += [span("GET", None, {"http.status_code": n}, status={"code": 2}) for n in (404, 503)]
    server.send(request(project, *spans))
    groups = client.spans.failures(project)["groups"]
    assert {(group["name"], group["error_pattern"]): group["count"] for group in groups} == {
        ("price", "<*>"): len(words),
        ("price", "'sku'"): 9,
        ("order", "'sku'"): 1,
        ("order", "'customer_id'"): 1,
        ("GET", "HTTP 404"): 1,
        ("GET", "HTTP 503"): 1,
    }
    for group in groups:
        assert client.spans.count(project, group["filter"]) == group["count"]


def test_free_text_without_quotation_marks_stays_one_group(server, client, project):
    words = ["".join(letters) for letters in permutations("wxyz")]
    templates = ("No weather (today) for {}", "cannot open /home/{}/a.pdf", "Order {} is closed")
    messages = [template.format(word) for template in templates for word in words]
    messages += ["No weather (today) for Oslo"] * 9 + ["No weather (today) for New York"]
    causes = [f"{opening} {word}" for opening in ("Tool error:", "Failed to") for word in words]
    server.send(request(project, *(span(error=text) for text in (*messages, *causes))))
    groups = client.spans.failures(project, limit=100)["groups"]
    assert {group["error_pattern"]: group["count"] for group in groups} == {
        "No weather (today) for <*>": len(words) + 1,
        "No weather (today) for Oslo": 9,
        "cannot open /home/<*>/a.pdf": len(words),
        "Order <*> is closed": len(words),
    } | dict.fromkeys(causes, 1)
    for group in groups[:5]:
        assert client.spans.count(project, group["filter"]) == group["count"]


@pytest.mark.parametrize("sound_per_hour", [0, 30])
def test_trends_are_the_same_in_every_range(server, client, project, sound_per_hour):
    def hourly(name, rate, since, until=0, **fields):
        """`at(3600)` is now."""
        hours = (since - (n + 0.5) / rate for n in range(round((since - until) * rate)))
        return [span(name, at=3600 * (1 - ago), **fields) for ago in hours]

    spans = hourly("fine", sound_per_hour, 72) + hourly("steady", 3, 72, error="x")
    spans += hourly("stopped", 2, 72, 28, error="x") + hourly("new", 4, 2, error="x")
    spans += hourly("rising", 1, 72, 1, error="x") + hourly("rising", 40, 1, error="x")
    spans += hourly("falling", 8, 72, 12, error="x") + hourly("falling", 1, 12, error="x")
    server.send(request(project, *spans))
    for hours in (1, 168):
        found = client.spans.failures(project, since=timedelta(hours=hours), sort="growth")
        names = ["new", "rising", "steady", "falling", "stopped"][: 4 if hours == 1 else 5]
        assert [(g["name"], g["trend"]) for g in found["groups"]] == [(n, n) for n in names]
        assert found["groups"][1]["first_time"] < at(-70 * 3600).isoformat()


def test_new_in_keeps_what_only_a_release_has(server, client, project):
    spans = []
    for release, names in (("1", ["old"]), ("2", ["old", "fresh"])):
        root = span("agent", None, {"release": release})
        spans += [root, *(span(name, parent=root, error="x") for name in names)]
    server.send(request(project, *spans))
    [warning] = client.spans.failures(project, new_in="release == '9'")["warnings"]
    assert warning.startswith("No span matches release == '9'")
    [group] = client.spans.failures(project, new_in="release == '2'")["groups"]
    assert group["name"] == "fresh"


def test_stats(server, client, project):
    spans = []
    for n, (model, version) in enumerate([("a", 1), ("a", 1), ("a", 2), ("it's", 2)]):
        root = span("agent", "AGENT", {"version": version}, at=-n * 86_400)
        used = {"llm.model_name": model, "llm.token_count.prompt": 10, "llm.cost.total": 0.5}
        spans += [root, span("call", "LLM", used, parent=root, ms=100, error="x" * (n == 0))]
    server.send(request(project, *spans))
    client.spans.annotate(spans[0].span_id.hex(), "quality", score=0.75)

    by_model = client.spans.stats(project, "span_kind == 'LLM'", by="llm.model_name")["rows"]
    assert [(r["key"], r["spans"], r["cost"], r["p50_ms"]) for r in by_model] == [
        (["a"], 3, 1.5, 100),
        (["it's"], 1, 0.5, 100),
    ]
    assert by_model[0]["failure_interval"] == pytest.approx([0.0615, 0.7923], abs=1e-4)

    first, second = client.spans.stats(project, "version > 0", by="version", scores="quality")[
        "rows"
    ]
    assert (first["failed_spans"], first["failure_rate"], second["failure_rate"]) == (0, 0.5, 0)
    assert first["scores"] == {"quality": {"mean": 0.75, "count": 1}}

    values = ["day", "hour", "signals", "version", "latency_ms > 50", "end_time", "total_cost"]
    for by in ([], ["name", "day"], *([value] for value in values)):
        rows = client.spans.stats(project, by=by, since=at(-2 * 86_400))["rows"]
        assert [client.spans.count(project, row["filter"]) for row in rows] == [
            r["spans"] for r in rows
        ]
        assert sum(row["spans"] for row in rows) == client.spans.count(
            project, since=at(-2 * 86_400)
        )
    for typo in ("versoin.x", "metadata.typo", "metadata['typo'] == 1", "float(metadata.typo)"):
        [warning] = client.spans.stats(project, by=typo)["warnings"]
        assert re.search("versoin.x|metadata.typo", warning)
    [warning] = client.spans.stats(project, by="annotations['qualty'].label")["warnings"]
    assert "'quality'" in warning
    [warning] = client.spans.stats(project, scores=["metadata.typo"])["warnings"]
    assert "metadata.typo" in warning
    assert client.spans.stats(project, by=values[:4], scores=["quality"])["warnings"] == []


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
