import httpx
import pandas as pd
import pytest
from phoenix.client.types.spans import SpanQuery

import spanmill
from tests.support.otlp import request, span
from tests.support.traffic import frame, names


def stored(phoenix, traffic, name, **filters):
    return phoenix.spans.get_span_annotations(
        span_ids=[traffic.span_ids[name]], project_identifier=traffic.project, **filters
    )


def review(phoenix, span_id, **options):
    return phoenix.spans.add_span_annotation(span_id=span_id, annotation_name="review", **options)


def test_round_trip(phoenix, fresh):
    result = {"label": "wrong", "score": 0.25, "explanation": "a\0b"}
    made = review(phoenix, fresh.span_ids["hours"], **result, metadata={"n": 2**53 + 1}, sync=True)
    [found] = stored(phoenix, fresh, "hours")
    assert (found["id"], found["name"], found["annotator_kind"]) == (made["id"], "review", "HUMAN")
    assert (found["result"], found["metadata"]) == (result, {"n": 2**53 + 1})
    query = SpanQuery().where("annotations['review']").select("annotations['review'].score")
    assert frame(phoenix, fresh.project, query).to_numpy().tolist() == [[0.25]]


def test_the_identifier_decides_between_replacing_and_adding(phoenix, fresh):
    for who, label in (("a", "fine"), ("b", "poor"), ("c", "fine"), ("a", "poor")):
        review(phoenix, fresh.span_ids["hours"], label=label, identifier=who, sync=True)
    found = stored(phoenix, fresh, "hours", limit=2)
    pairs = [(item["identifier"], item["result"]["label"]) for item in found]
    assert pairs == [("c", "fine"), ("b", "poor"), ("a", "poor")]
    assert names(phoenix, fresh.project, "annotations['review'].label == 'poor'") == ["hours"]


def test_from_a_dataframe(phoenix, fresh):
    agents = frame(phoenix, fresh.project, "span_kind == 'AGENT'")
    labels = pd.DataFrame({"span_id": list(agents.index), "label": list(agents["name"])})
    phoenix.spans.log_span_annotations_dataframe(
        dataframe=labels, annotation_name="topic", annotator_kind="CODE", sync=True
    )
    found = phoenix.spans.get_span_annotations_dataframe(
        spans_dataframe=agents, project_identifier=fresh.project
    )
    assert found["result.label"].to_dict() == agents["name"].to_dict()


def test_notes_add_up_and_are_listed_only_on_request(phoenix, fresh):
    for note in ("first", "second"):
        phoenix.spans.add_span_note(span_id=fresh.span_ids["depot"], note=note)
    assert stored(phoenix, fresh, "depot") == []
    notes = stored(phoenix, fresh, "depot", exclude_annotation_names=[])
    assert [note["result"]["explanation"] for note in notes] == ["second", "first"]


def test_traces_and_sessions(phoenix, client, fresh):
    phoenix.traces.add_trace_annotation(
        trace_id=fresh.trace_ids["depot"], annotation_name="outcome", label="lost", sync=True
    )
    phoenix.sessions.add_session_annotation(
        session_id=fresh.chat, annotation_name="mood", score=0, sync=True
    )
    lost, upset = "trace_annotations['outcome'].label == 'lost'", "session_annotations['mood']"
    assert names(phoenix, fresh.project, lost) == ["depot", "reroute"]
    assert names(phoenix, fresh.project, f"{upset} and parent_id is None") == ["locate", "reroute"]
    [mood] = client.spans.annotations(fresh.project, [fresh.chat], "session")
    client.spans.delete_annotation(mood["id"])
    assert client.spans.annotations(fresh.project, [fresh.chat], "session") == []


def test_documents(server, phoenix, fresh):
    search = fresh.span_ids["search"]
    options = {"span_id": search, "annotation_name": "relevant", "score": 1, "sync": True}
    phoenix.spans.add_document_annotation(document_position=1, **options)
    with pytest.raises(httpx.HTTPStatusError, match="422"):
        phoenix.spans.add_document_annotation(document_position=2, **options)
    path = f"/v1/projects/{fresh.project}/document_annotations?span_ids={search}"
    assert [item["document_position"] for item in server.http.get(path).json()["data"]] == [1]


def test_one_unknown_span_refuses_the_whole_batch(client, fresh):
    ids = [fresh.span_ids["hours"], "ab12" * 4]
    with pytest.raises(spanmill.RequestError, match="no span 'ab12") as refused:
        client.spans.annotate(ids, "review", label="wrong")
    assert refused.value.status == 404
    assert client.spans.annotations(fresh.project, ids) == []


@pytest.mark.parametrize(
    ("name", "judgement", "message"),
    [
        ("review", {}, "needs a label, score or explanation"),
        ("review", {"score": float("nan")}, "finite"),
        (" ", {"label": "x"}, "needs a name"),
        ("note", {"label": "x"}, "span_notes"),
    ],
)
def test_refusals(client, traffic, name, judgement, message):
    with pytest.raises(spanmill.RequestError, match=message):
        client.spans.annotate(traffic.span_ids["hours"], name, **judgement)


def test_by_filter(phoenix, client, fresh):
    failed = "status_code == 'ERROR'"

    def count(**options):
        return client.spans.annotate_where(fresh.project, failed, "triage", score=1, **options)[
            "count"
        ]

    assert (count(dry_run=True), names(phoenix, fresh.project, "annotations['triage']")) == (3, [])
    assert (count(), count(target="trace"), count(target="session")) == (3, 2, 1)
    assert names(phoenix, fresh.project, "annotations['triage']") == ["depot", "hours", "reroute"]


def test_an_early_annotation_waits_across_a_crash(start_server):
    own, late = start_server(), span("late")
    with spanmill.Client(own.url) as client:
        client.spans.annotate(late.span_id.hex(), "review", label="bad", must_exist=False)
    own.kill()
    own.start()
    own.send(request("app", late))
    with spanmill.Client(own.url) as client:
        assert client.spans.count("app", "annotations['review'].label == 'bad'") == 1


def test_each_annotator_keeps_their_own_verdict(phoenix, client, fresh):
    span_id = fresh.span_ids["hours"]
    for reviewer in ("Ann", "Bo", "Ann"):
        client.spans.annotate(span_id, "review", label=f" {reviewer}'s ", reviewer=reviewer)
    review(phoenix, span_id, label="judge's", annotator_kind="LLM", sync=True)
    found = [(each["author"], each["result"]["label"]) for each in stored(phoenix, fresh, "hours")]
    assert found == [(None, "judge's"), ("Bo", "Bo's"), ("Ann", "Ann's")]

    where, label = f"span_id == '{span_id}'", "annotations['review'].label"
    assert client.spans.query(fresh.project, where, select=[label])[label].tolist() == ["Ann's"]
    exported = client.spans.query(fresh.project, where)
    assert exported["annotations.review.label"].tolist() == ["Ann's"]


def test_a_session_in_two_projects_is_annotated_in_the_one_that_is_named(server, client, fresh):
    other = f"{fresh.project}-other"
    server.send(request(other, span(attributes={"session.id": fresh.chat})))
    with pytest.raises(spanmill.RequestError, match="Name one with `project`"):
        client.spans.annotate(fresh.chat, "mood", target="session", label="upset")
    client.spans.annotate(fresh.chat, "mood", target="session", label="upset", project=other)
    note = {"data": {"session_id": fresh.chat, "note": "Called back"}}
    server.http.post("/v1/session_notes", params={"project": other}, json=note).raise_for_status()
    assert len(client.spans.annotations(other, [fresh.chat], "session")) == 2
    assert client.spans.annotations(fresh.project, [fresh.chat], "session") == []
