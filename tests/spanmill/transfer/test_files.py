"""`spanmill import` of other tools' downloads."""

import gzip
import io
import json

import pytest

from spanmill import RequestError
from spanmill.transfer.files import import_file
from tests.support.otlp import request, span
from tests.support.stored import listed_spans

START = "2026-03-01T10:00:00.250Z"


@pytest.fixture
def load(client, project):
    def load(content):
        data = content if isinstance(content, bytes) else json.dumps(content, indent=1).encode()
        return import_file(client, io.BytesIO(data), project, lambda _: None)

    return load


def tags(**by_key):
    kinds = {str: "string", bool: "bool", int: "int64"}
    return [
        {"key": key.replace("__", "."), "type": kinds[type(value)], "value": value}
        for key, value in by_key.items()
    ]


def jaeger_trace():
    shared = {"traceID": "a1", "startTime": 1790000000000000, "duration": 5000, "processID": "p1"}
    call = {
        "spanID": "b2",
        "operationName": "chat",
        "references": [
            {"refType": "FOLLOWS_FROM", "traceID": "ff", "spanID": "ee"},
            {"refType": "CHILD_OF", "traceID": "a1", "spanID": "b1"},
        ],
        "tags": tags(
            gen_ai__operation__name="chat",
            gen_ai__usage__input_tokens=7,
            error=True,
            otel__scope__name="lib",
        ),
        "logs": [
            {
                "timestamp": 1790000000001000,
                "fields": tags(event="exception", exception__type="Timeout"),
            }
        ],
    }
    return {
        "traceID": "a1",
        "spans": [shared | {"spanID": "b1", "operationName": "turn"}, shared | call],
        "processes": {"p1": {"serviceName": "shop", "tags": []}},
    }


@pytest.mark.parametrize(
    "form",
    [
        lambda t: {"data": [t], "total": 0},
        lambda t: t,
        lambda t: gzip.compress(b"\xef\xbb\xbf" + json.dumps([t]).encode()),
    ],
)
def test_jaeger(client, project, load, form):
    assert [load(form(jaeger_trace()))["spans"] for _ in range(2)] == [2, 2]
    where = """span_kind == 'LLM' and status_code == 'ERROR' and exception.type == 'Timeout'
        and parent_span.name == 'turn' and latency_ms == 5 and llm.token_count.prompt == 7
        and resource['service.name'] == 'shop' and scope['name'] == 'lib'"""
    assert (client.spans.count(project), client.spans.count(project, where)) == (2, 1)
    assert len(client.spans.get("b2".zfill(16), project)["links"]) == 1


@pytest.mark.parametrize("ids", [("1" * 31, "2"), ("AREREREREREREREREREREQ==", "AAAAAAAAAAI=")])
def test_tempo(server, project, load, ids):
    sent = {"traceId": ids[0], "spanId": ids[1], "name": "step", "kind": "SPAN_KIND_SERVER"}
    scope = {"instrumentationLibrary": {"name": "app"}, "spans": [sent]}
    load({"batches": [{"instrumentationLibrarySpans": [scope]}]})
    (stored,) = listed_spans(server, project)
    assert stored["context"] == {"trace_id": "0" + "1" * 31, "span_id": "2".zfill(16)}


def langfuse_trace(trace_id, observation_id):
    generation = {
        "id": observation_id,
        "traceId": trace_id,
        "type": "GENERATION",
        "name": "chat",
        "startTime": START,
        "endTime": "2026-03-01T10:00:01.250Z",
        "model": "gpt-4o",
        "usageDetails": {"input": 60, "output": 15},
        "input": [{"role": "user", "content": "When?"}],
        "output": {"role": "assistant", "content": "Friday."},
        "level": "ERROR",
        "statusMessage": "late",
    }
    score = {"id": "s", "name": "tone", "observationId": observation_id, "source": "ANNOTATION"}
    trace = {
        "id": trace_id,
        "name": "turn",
        "timestamp": START,
        "userId": "ada",
        "sessionId": "s1",
        "input": json.dumps(json.dumps({"ask": "When?"})),
        "output": "Friday.",
        "scores": [score | {"dataType": "CATEGORICAL", "value": 0, "stringValue": "curt"}],
    }
    return trace, generation


@pytest.mark.parametrize("is_from_api", [False, True])
@pytest.mark.parametrize(
    ("ids", "spans"),
    [(("c" * 32, "d" * 16), 1), (("my trace", "4f6535aa-ebcd-4355-8f65-35aaebcda355"), 2)],
)
def test_langfuse(client, project, load, is_from_api, ids, spans):
    trace, generation = langfuse_trace(*ids)
    load((trace if is_from_api else {"trace": trace}) | {"observations": [generation]})
    where = """span_kind == 'LLM' and question == 'When?' and answer == 'Friday.'
        and llm.token_count.prompt == 60 and user.id == 'ada' and session.id == 's1'
        and status_message == 'late' and annotations['tone'].label == 'curt'"""
    assert (client.spans.count(project), client.spans.count(project, where)) == (spans, 1)
    turn = "name == 'turn' and input.value.ask == 'When?' and latency_ms == 1000"
    assert client.spans.count(project, turn) == spans - 1


EXPORTS = {
    "parquet": lambda frame: frame.to_parquet(),
    "columns": lambda frame: frame.to_json(date_format="iso", date_unit="us").encode(),
    "lines": lambda frame: frame.to_json(orient="records", lines=True, date_format="iso").encode(),
}


@pytest.mark.parametrize("form", [*EXPORTS, "listed"])
def test_phoenix_exports_come_back_as_they_were(server, client, phoenix, project, load, form):
    root = span("turn", "AGENT", {"metadata": '{"plan":{"n":1}}', "tag.tags": ["a"]})
    chat = {"llm.input_messages.0.message.content": "hi", "llm.token_count.prompt": 10}
    original = f"{project}-original"
    server.send(request(original, root, span("call", "LLM", chat, parent=root, error=KeyError(1))))
    if form == "listed":
        content = json.dumps(phoenix.spans.get_spans(project_identifier=original)).encode()
    else:
        content = EXPORTS[form](phoenix.spans.get_spans_dataframe(project_identifier=original))
    load(content)
    there, here = ([s | {"id": 0} for s in listed_spans(server, p)] for p in (original, project))
    assert json.dumps(here, sort_keys=True) == json.dumps(there, sort_keys=True)
    assert client.spans.count(project, 'metadata == \'{"plan":{"n":1}}\'') == 1


def test_a_span_that_was_also_sent_live_is_not_doubled(server, client, project, load):
    live = span(trace_id=bytes.fromhex("a1".zfill(32)), span_id=bytes.fromhex("b1".zfill(16)))
    live.start_time_unix_nano = 1790000000000000123
    server.send(request(project, live))
    load(jaeger_trace())
    assert client.spans.count(project) == 2


def test_a_bad_record_costs_only_itself_and_is_named(client, project, load):
    lines = [{"traceID": "1", "spans": [{}]}, jaeger_trace()]
    done = load("\n".join(map(json.dumps, lines)).encode())
    assert (done["spans"], client.spans.count(project)) == (2, 2)
    assert done["reasons"] == ["The Jaeger record at line 1 was left out: it lacks 'startTime'"]
    with pytest.raises(RequestError, match="damaged Parquet"):
        load(b"PAR1 and no more")


def test_the_command_reads_standard_input(server, project):
    ended = server.cli("import", "-", "-p", project, input=json.dumps(jaeger_trace()))
    assert "Imported 2 spans" in ended.stdout
