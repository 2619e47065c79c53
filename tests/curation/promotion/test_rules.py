import json
import time

import pytest

import spanmill
from tests.curation.promotion.conftest import Bench, ticket
from tests.support.otlp import log_record, logs_request, span
from tests.support.server import Server

QUICK = "[promotion]\nrule_interval_seconds = 0.05\n"
FAILED = "status_code == 'ERROR'"


class RuleBench(Bench):
    """The rule has the project's name too."""

    def create(self, **options):
        return self.client.rules.create(self.name, self.name, project=self.name, **options)

    def wait(self):
        return self.client.rules.wait(self.name)

    def inputs(self):
        self.wait()
        return sorted(example["input"]["input"] for example in self.examples())


@pytest.fixture(scope="module")
def quick_server(tmp_path_factory):
    own = Server(tmp_path_factory.mktemp("rules") / "data", config=QUICK)
    yield own
    own.stop()


@pytest.fixture
def bench(quick_server, project):
    with spanmill.Client(quick_server.url) as client:
        yield RuleBench(quick_server, client, project)
        for rule in client.rules.list():
            client.rules.delete(rule["name"])


@pytest.mark.parametrize(("backfill", "inputs"), [(False, ["new"]), (True, ["new", "old"])])
def test_takes_new_matches_and_with_backfill_old_ones(bench, backfill, inputs):
    bench.send(ticket("old", error="boom"))
    bench.create(where=FAILED, backfill=backfill)
    bench.send(ticket("new", error="boom", at=-500), ticket("fine"))
    assert bench.inputs() == inputs
    added = [key for run in bench.client.rules.history(bench.name) for key in run["example_ids"]]
    assert sorted(added) == sorted(example["id"] for example in bench.examples())


@pytest.mark.parametrize(
    ("target", "where"),
    [
        ("span", "annotations['feedback'].label == 'bad'"),
        ("trace", "trace_annotations['feedback'].label == 'bad'"),
    ],
)
def test_catches_feedback_that_comes_later(bench, target, where):
    disliked = ticket("disliked")
    bench.create(where=where)
    bench.send(disliked, ticket("other"))
    assert bench.inputs() == []
    bench.annotate(disliked, "feedback", target, label="bad")
    assert bench.inputs() == ["disliked"]
    assert bench.examples()[0]["review"] == "needs_review"


@pytest.mark.parametrize("child_first", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"where": "parent_id is None and any(s.status_code == 'ERROR' for s in trace.spans)"},
        {"where": FAILED, "root": True},
    ],
)
def test_catches_a_failed_child_in_either_order(bench, options, child_first):
    root = ticket("run")
    child = span("tool", "TOOL", parent=root, error="timeout")
    bench.create(**options)
    bench.send(child if child_first else root, ticket("healthy"))
    assert bench.inputs() == []
    bench.send(root if child_first else child)
    assert bench.inputs() == ["run"]
    assert bench.examples()[0]["metadata"]["cause"]["error"]["message"] == "timeout"


def test_never_brings_back_a_deleted_example(bench):
    bench.create(backfill=True)
    bench.send(ticket("unwanted"))
    bench.wait()
    bench.client.datasets.remove(bench.name, bench.examples()[0]["id"])
    bench.send(ticket("unwanted"), ticket("wanted"))
    bench.client.rules.update(bench.name, where="name == 'triage'")
    assert bench.inputs() == ["wanted"]


def test_cap_stops_it_and_a_higher_one_leaves_no_gap(bench):
    bench.create(cap=2)
    bench.send(*(ticket(f"t{n}", at=n) for n in range(5)))
    assert bench.inputs() == ["t0", "t1"]
    assert bench.wait()["status"] == "full"
    bench.client.rules.update(bench.name, cap=None)
    assert bench.inputs() == ["t0", "t1", "t2", "t3", "t4"]


def test_rate_takes_a_share(bench):
    bench.create(rate=0.25)
    bench.send(*(ticket(f"t{n}", span_id=(n + 1).to_bytes(8)) for n in range(400)))
    assert 70 < len(bench.inputs()) < 130
    [run] = bench.client.rules.history(bench.name)
    assert run["added"] + run["sampled_out"] == 400


def test_resuming_catches_up(bench):
    bench.create()
    assert bench.client.rules.pause(bench.name)["status"] == "paused"
    bench.client.rules.create("witness", f"{bench.name}-other", project=bench.name)
    bench.send(ticket("meanwhile"))
    assert bench.client.rules.wait("witness")["added"] == 1
    assert bench.inputs() == []
    bench.client.rules.resume(bench.name)
    assert bench.inputs() == ["meanwhile"]


def test_a_long_backfill_goes_in_steps(bench):
    bench.send(*(ticket(f"{n} " + "long " * 200_000) for n in range(30)))
    bench.create(backfill=True, input={"start": "name", "id": "span_id"})
    assert bench.wait()["added"] == 30
    assert [run["added"] for run in bench.client.rules.history(bench.name)] == [15, 15]


def test_a_failing_rule_says_why_and_stops_no_other(bench):
    rules = bench.client.rules
    doomed = rules.create("a/doomed", f"{bench.name}-doomed", project=bench.name)
    bench.create()
    bench.server.http.delete(f"/v1/datasets/{doomed['dataset_id']}").raise_for_status()
    bench.send(ticket("hello"))
    assert bench.inputs() == ["hello"]
    failing = rules.wait("a/doomed")
    assert failing["status"] == "failing" and "was deleted" in failing["error"]
    rules.resume("a/doomed")
    assert rules.wait("a/doomed")["added"] == 1


def test_bad_rules_are_refused_and_leave_nothing(bench):
    with pytest.raises(spanmill.RequestError) as refusal:
        bench.create(where="name ==")
    assert "start" in refusal.value.details
    assert bench.server.http.get(f"/v1/datasets/{bench.name}").status_code == 404
    assert "waits for its first span" in bench.create()["warnings"][0]
    with pytest.raises(spanmill.RequestError, match="already a rule"):
        bench.create()
    with pytest.raises(spanmill.RequestError, match="rate"):
        bench.client.rules.update(bench.name, rate=2)


def test_command_line(bench):
    bench.send(ticket("old", error="boom"))
    options = ("-p", bench.name, "-w", FAILED, "-d", bench.name, "--backfill", "--cap", 5)
    assert "is active" in bench.server.cli("rules", "create", bench.name, *options).stdout
    bench.wait()
    edited = bench.server.cli("rules", "edit", bench.name, "--no-cap", "--json").stdout
    assert json.loads(edited).items() >= {"cap": None, "where": FAILED, "added": 1}.items()
    assert bench.server.cli("rules", "list").stdout.splitlines()[-1].split()[:3] == [
        bench.name,
        "active",
        "1",
    ]


def test_a_declared_rule_survives_crashes_and_its_own_absence(start_server):
    declared = '[[promotion.rules]]\nname = "p"\nproject = "p"\ndataset = "p"\ndedupe = false\n'
    first = start_server(config=QUICK + declared)
    with spanmill.Client(first.url) as client:
        bench = RuleBench(first, client, "p")
        with pytest.raises(spanmill.RequestError, match="declared in the configuration"):
            client.rules.delete("p")
        bench.send(ticket("a"))
        bench.wait()
        bench.send(ticket("b"))
    first.kill()

    without = start_server(data_dir=first.data_dir, config=QUICK)
    with spanmill.Client(without.url) as client:
        RuleBench(without, client, "p").send(ticket("c"))
        assert client.rules.get("p")["status"] == "retired"
    without.kill()

    again = start_server(data_dir=first.data_dir, config=QUICK + declared)
    with spanmill.Client(again.url) as client:
        assert RuleBench(again, client, "p").inputs() == ["a", "b", "c"]
        assert sum(run["added"] for run in client.rules.history("p")) == 3


def test_a_filter_on_the_trace_waits_for_a_root_that_fails_later(bench):
    good, failed = ticket("good"), ticket("failed", error="boom")
    calls = [
        span("call", "LLM", {"input.value": root.name + str(n)}, parent=root)
        for n, root in enumerate((good, failed))
    ]
    bench.create(
        where="span_kind == 'LLM' and not any(x.status_code == 'ERROR' for x in trace.spans)"
    )
    bench.send(*calls)
    assert bench.wait()["added"] == 0
    bench.send(good, failed)
    bench.wait()
    assert [e["source"]["span_id"] for e in bench.examples()] == [calls[0].span_id.hex()]


def test_takes_a_root_by_a_signal_beneath_it_also_one_that_comes_later(bench):
    now, later = ticket("now"), ticket("later")
    bench.create(where="parent_id is None and any(len(s.signals) > 0 for s in trace.spans)")
    bench.send(now, later, span("tool", "TOOL", {"output.value": "Error: away"}, parent=now))
    assert bench.inputs() == ["now"]
    bench.annotate(later, "feedback", label="bad")
    assert bench.inputs() == ["later", "now"]


def test_retention_waits_for_an_active_rule_and_a_paused_one_says_what_it_missed(start_server):
    config = f"{QUICK}[retention]\nmax_days = 0.001\nevery_seconds = 0.1\n"
    server = start_server(config=config)
    with spanmill.Client(server.url) as client:
        bench = RuleBench(server, client, "p")
        bench.create(where=FAILED, root=True)
        client.rules.create("paused", "other", project="p", where="name == 'lost'")
        client.rules.pause("paused")
        bench.send(ticket("kept", error="boom"), span("lost"), span("lost"), span("other"))
        assert bench.inputs() == ["kept"]
        for _ in range(600):
            if missed := client.rules.get("paused")["missed"]:
                break
            time.sleep(0.05)
        warning = "Retention removed 2 matching spans while the rule 'paused' was not active."
        assert (missed, client.rules.resume("paused")["warnings"]) == (2, [warning])
        assert warning in client.admin.status()["warnings"]


@pytest.mark.parametrize(
    ("by_rule", "options"),
    [(True, {}), (False, {}), (False, {"review": "none"}), (False, {"unit": "session"})],
)
def test_a_reply_that_arrives_late_is_brought_in(bench, by_rule, options):
    def log(*records):
        body = logs_request(*records).SerializeToString()
        headers = {"content-type": "application/x-protobuf"}
        bench.server.http.post("/v1/logs", content=body, headers=headers).raise_for_status()

    def promoted():
        bench.wait() if by_rule else bench.promote(**options)
        return list(bench.client.datasets.examples(bench.name))

    chat = {"gen_ai.operation.name": "chat", "gen_ai.system": "openai"}
    calls = [span("chat", None, chat, at=n) for n in range(2)]
    if by_rule:
        bench.create()
    log(*(log_record(c, {"content": f"{n}?"}, "gen_ai.user.message") for n, c in enumerate(calls)))
    bench.send(*calls)
    waiting = None if options.get("review") else "needs_review"
    early = promoted()
    assert [(each["review"], each["output"]) for each in early] == [(waiting, {})] * 2
    bench.client.datasets.review(bench.name, "correct", early[1]["id"], output={"a": "label"})

    choice = {"index": 0, "finish_reason": "stop", "message": {"content": "On Friday."}}
    log(*(log_record(call, choice, "gen_ai.choice", at=0.02) for call in calls))
    answered, labelled = promoted()
    assert (answered["review"], labelled["output"]) == (None, {"a": "label"})
    assert answered["output"]["messages"][0]["content"] == "On Friday."
    assert not {"observed_output", "review_reasons"} & answered["metadata"].keys()
    assert promoted() == [answered, labelled]


def test_a_duplicate_without_a_reply_leaves_the_example_as_it_is(bench):
    bench.example_of(ticket("Where?"))
    before = bench.examples()
    bench.send(span("triage", "AGENT", {"input.value": "Where?"}, at=1))
    assert bench.counts() == {"already_present": 1, "duplicate": 1}
    assert [each["output"] for each in bench.examples()] == [each["output"] for each in before]
