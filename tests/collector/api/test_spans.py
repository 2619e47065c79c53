import json
import math

import httpx
import pytest
from phoenix.client.exceptions import SpanCreationError

from tests.support.otlp import request, span
from tests.support.traffic import at, frame, names


def listed(phoenix, project, **filters):
    return phoenix.spans.get_spans(project_identifier=project, **filters)


def test_filters(phoenix, traffic):
    def found(**filters):
        return " ".join(
            sorted(item["name"] for item in listed(phoenix, traffic.project, **filters))
        )

    assert found(span_kind="AGENT", status_code="ERROR") == "hours reroute"
    assert found(trace_ids=[traffic.trace_ids["depot"]]) == "depot reroute"
    assert found(span_ids=[traffic.span_ids["stray"].upper()]) == "stray"
    assert found(parent_id=traffic.span_ids["locate"]) == "answer search"
    assert found(parent_id="null") == "hours locate reroute"
    assert found(start_time=at(10), end_time=at(20)) == "depot reroute"
    assert found(attributes={"llm.model_name": "tiny-1", "llm.token_count.prompt": 30}) == "answer"
    assert found(attributes={"metadata.plan": "gold"}, name=["hours", "depot"]) == "hours"


def test_an_item(phoenix, traffic):
    [item] = listed(phoenix, traffic.project, name="hours")
    assert (item["span_kind"], item["start_time"]) == ("AGENT", at(20).isoformat())
    assert item["attributes"] == {
        "input.value": "Öppettider i Malmö?",
        "metadata": '{"plan": "gold", "tries": 5}',
        "metadata.plan": "gold",
        "metadata.tries": 5,
    }


def test_detail_keeps_what_else_was_sent(server, client, project):
    sent = span("chat", "LLM", {"odd": [math.nan], "n": 2**53 + 1}, dropped_attributes_count=9)
    server.send(request(project, sent, resource={"service.name": "shop"}))
    found = client.spans.get(sent.span_id.hex())
    assert (found["dropped_attributes"], found["resource"]["service.name"]) == (9, "shop")
    assert (found["attributes"]["odd"], found["attributes"]["n"]) == (["NaN"], 2**53 + 1)


def test_a_quoted_token_count_is_a_number(server, phoenix, project):
    count = {"key": "llm.token_count.prompt", "value": {"intValue": "25"}}
    sent = {
        "traceId": "ab" * 16,
        "spanId": "cd" * 8,
        "startTimeUnixNano": "1",
        "attributes": [count],
    }
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [sent]}]}]}).encode()
    server.send(body, content_type="application/json", x_project_name=project)
    assert list(frame(phoenix, project)["attributes.llm.token_count.prompt"]) == [25]
    assert phoenix.traces.get_traces(project_identifier=project)[0]["token_count_prompt"] == 25


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_pages_break_ties_by_id_and_survive_writes(server, project, order):
    spans = [span(at=n // 4, span_id=bytes([1 + n % 2]) * 8) for n in range(12)]
    server.send(request(project, *spans))
    seen, cursor = [], ""
    while cursor is not None:
        params = {"limit": 3, "order": order, "cursor": cursor}
        reply = server.http.get(f"/v1/projects/{project}/spans", params=params).json()
        seen += [item["context"]["trace_id"] for item in reply["data"]]
        cursor = reply["next_cursor"]
        server.send(request(project, span(at=-9 if order == "asc" else 9)))
    spans.sort(
        key=lambda s: (s.start_time_unix_nano, s.span_id, s.trace_id), reverse=order == "desc"
    )
    assert seen == [sent.trace_id.hex() for sent in spans]


def test_both_routes_keep_the_newest_whatever_the_arrival(server, phoenix, project):
    server.send(request(project, span("recent", at=100)))
    server.send(request(project, span("old")))
    assert listed(phoenix, project, limit=1)[0]["name"] == "recent"
    assert list(frame(phoenix, project, limit=1)["name"]) == ["recent"]


def logged(sent, **fields):
    return {
        "name": sent.name,
        "context": {"trace_id": sent.trace_id.hex(), "span_id": sent.span_id.hex()},
        "span_kind": "LLM",
        "start_time": at(0).isoformat(),
        "end_time": at(0.1).isoformat(),
        "status_code": "OK",
        **fields,
    }


def test_logged_spans_have_the_shape_of_exported_ones(server, phoenix, project):
    flat = {"llm.input_messages.0.message.role": "user", "a": 1, "a.b": 2, "metadata": '{"k":1}'}
    nested = {"llm": {"input_messages": [{"message": {"role": "user"}}]}, "metadata": {"k": 1}}
    server.send(request(project, span("otlp", "LLM", flat)))
    spans = [
        logged(span("flat"), attributes=flat),
        logged(span("nested"), attributes=nested | {"a": 1, "a.b": 2}),
    ]
    assert phoenix.spans.log_spans(project_identifier=project, spans=spans)["total_queued"] == 2
    first, *others = (item["attributes"] for item in listed(phoenix, project))
    assert others == [first, first]
    condition = "llm.input_messages[0].message.role == 'user' and a == 1 and a.b == 2"
    assert names(phoenix, project, condition) == ["flat", "nested", "otlp"]
    found = frame(phoenix, project)
    assert (list(found["attributes.a"]), list(found["attributes.a.b"])) == ([1] * 3, [2] * 3)


def test_a_dataframe_can_be_logged_to_another_project(phoenix, fresh, project):
    original = frame(phoenix, fresh.project)
    phoenix.spans.log_spans_dataframe(project_identifier=project, spans_dataframe=original)
    assert frame(phoenix, project).equals(original)


def test_nothing_is_logged_beside_an_invalid_or_duplicate_span(phoenix, project):
    stored = logged(span("stored"))
    phoenix.spans.log_spans(project_identifier=project, spans=[stored])
    bad = [logged(span(), parent_id="parent"), logged(span(), end_time="soon")]
    with pytest.raises(SpanCreationError, match="'parent' is not a span id") as refused:
        phoenix.spans.log_spans(project_identifier=project, spans=[logged(span()), stored, *bad])
    assert (refused.value.total_duplicates, refused.value.total_invalid) == (1, 2)
    assert len(listed(phoenix, project)) == 1


def test_delete(server, phoenix, fresh):
    [search] = listed(phoenix, fresh.project, name="search")
    phoenix.spans.delete(span_identifier=search["id"])
    phoenix.spans.delete(span_identifier=fresh.span_ids["reroute"])
    assert names(phoenix, fresh.project, "parent_id is not None") == ["answer", "depot", "stray"]
    with pytest.raises(httpx.HTTPStatusError, match="404"):
        phoenix.spans.delete(span_identifier=search["id"])


def test_a_delete_by_id_stays_in_one_project(server, phoenix, project):
    twin = span()
    for name in (project, f"{project}-copy"):
        server.send(request(name, twin))
    path = f"/v1/spans/{twin.span_id.hex()}"
    assert server.http.delete(path).status_code == 409
    assert server.http.delete(path, params={"project": project}).status_code == 204
    assert (len(listed(phoenix, project)), len(listed(phoenix, f"{project}-copy"))) == (0, 1)
