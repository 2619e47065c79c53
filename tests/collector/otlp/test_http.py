"""What only OTLP over HTTP has: media types, encodings and JSON's spellings."""

import gzip
import json

import pyarrow as pa
import pytest
from google.protobuf import json_format
from google.rpc import error_details_pb2, status_pb2

from benchmarks.oversized import field
from tests.support.corpus import EXPECTED, send_recording
from tests.support.otlp import request, span
from tests.support.stored import listed_spans
from tests.support.transports import JSON, PROTOBUF, Http, as_otlp_json

TRACE_ID, SPAN_ID = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174"


def post(server, body, media_type=PROTOBUF, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return server.http.post(
        "/v1/traces", content=body, headers={"content-type": media_type} | headers
    )


def json_request(**fields):
    one = {"traceId": TRACE_ID, "spanId": SPAN_ID, "startTimeUnixNano": "1000", **fields}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]}).encode()


def test_full_success_is_empty_in_the_request_encoding(server, project):
    assert post(server, request(project, span()).SerializeToString()).content == b""
    answer = post(server, json_request(), "Application/JSON; charset=utf-8", x_project_name=project)
    assert (answer.headers["content-type"], answer.text) == (JSON, "{}")


def test_a_json_partial_success_writes_its_count_as_text(server, project):
    answer = post(server, json_request(spanId="not hex"), JSON, x_project_name=project)
    assert answer.json()["partialSuccess"]["rejectedSpans"] == "1"


@pytest.mark.parametrize(
    ("method", "headers", "body", "status", "words"),
    [
        ("GET", {}, b"", 405, "POST"),
        ("POST", {"content-type": "text/plain"}, b"", 415, PROTOBUF),
        ("POST", {"content-encoding": "br"}, b"", 415, "gzip"),
        ("POST", {"content-encoding": "gzip"}, b"plain", 400, "Content-Encoding"),
        ("POST", {"content-encoding": "gzip"}, gzip.compress(b"\n\0")[:-4], 400, "cut short"),
    ],
)
def test_every_refusal_is_an_rpc_status(server, method, headers, body, status, words):
    headers = {"content-type": PROTOBUF} | headers
    answer = server.http.request(method, "/v1/traces", content=body, headers=headers)
    assert answer.status_code == status
    assert words in status_pb2.Status.FromString(answer.content).message


def test_bad_json_is_refused_with_its_place(server):
    answer = post(server, json_request(attributes=[{"key": "a", "value": {"intValue": "x"}}]), JSON)
    status = json_format.Parse(answer.content, status_pb2.Status())
    assert answer.status_code == 400
    assert "spans[0].attributes[0].value.intValue" in status.message
    assert status.details[0].Is(error_details_pb2.BadRequest.DESCRIPTOR)


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"null", b'{"resourceSpans": 3}', b'{"x":' + b"[" * 10**5]
)
def test_json_of_another_shape_is_refused(server, body):
    assert Http(JSON).send(server, body).meaning == "bad"


def test_gzip_members_are_joined(server, project):
    members = [gzip.compress(request(project, span()).SerializeToString()) for _ in range(2)]
    assert post(server, b"".join(members), content_encoding="gzip").status_code == 200
    assert len(listed_spans(server, project)) == 2


@pytest.mark.parametrize(
    "ids",
    [
        {"traceId": TRACE_ID.upper(), "spanId": SPAN_ID.upper()},
        {"traceId": "W47/95gDgQPSabYzgT/GDA==", "spanId": "7uGbfsPBsXQ="},
        {"parentSpanId": None, "status": None, "later": {"field": [1]}},
        {"parentSpanId": TRACE_ID},
        {"parentSpanId": "0" * 16},
    ],
)
def test_json_ids(server, project, ids):
    server.send(json_request(**ids), content_type=JSON, x_project_name=project)
    [stored] = listed_spans(server, project)
    assert stored["context"] == {"trace_id": TRACE_ID, "span_id": SPAN_ID}
    assert stored["parent_id"] is None


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ({"intValue": "25"}, 25),
        ({"intValue": 2**53 + 1}, 2**53 + 1),
        ({"intValue": 1e21}, 1e21),
        ({"intValue": 2**64}, float(2**64)),
        ({"doubleValue": "2.5"}, 2.5),
        ({"doubleValue": 2}, 2.0),
        ({"stringValue": "cut \ud83d"}, "cut \ufffd"),
        ({"bytesValue": "-_8"}, "+/8="),
    ],
)
def test_json_values(server, project, written, value):
    body = json_request(attributes=[{"key": "a", "value": written}])
    server.send(body, content_type=JSON, x_project_name=project)
    assert repr(listed_spans(server, project)[0]["attributes"]["a"]) == repr(value)


@pytest.mark.parametrize("snake_case", [False, True])
def test_stock_protobuf_json_is_understood(server, project, snake_case):
    sent = span("named", attributes={"kept_key": 1}, error="no")
    sent.kind = sent.SPAN_KIND_CLIENT
    body = json_format.MessageToJson(request(project, sent), preserving_proto_field_name=snake_case)
    server.send(body.encode(), content_type=JSON)
    [stored] = listed_spans(server, project)
    assert (stored["context"]["span_id"], stored["status_code"]) == (sent.span_id.hex(), "ERROR")
    assert stored["attributes"] == {"kept_key": 1}


def test_a_project_header_is_utf8(server, project):
    server.send(request(None, span()), x_project_name=f"{project}-żółw".encode())
    assert len(listed_spans(server, f"{project}-żółw")) == 1


@pytest.mark.parametrize("folder", EXPECTED)
def test_recordings_are_stored_whole(server, project, folder):
    send_recording(server, folder, project)
    stored = listed_spans(server, project)
    assert {
        "spans": len(stored),
        "traces": len({each["context"]["trace_id"] for each in stored}),
        "error_spans": sum(each["status_code"] == "ERROR" for each in stored),
    }.items() <= EXPECTED[folder].items()


def export(server, body, encoding=""):
    media_type = "application/x-protobuf" if isinstance(body, bytes) else "application/json"
    headers = {"content-type": media_type, "content-encoding": encoding}
    content = body if isinstance(body, bytes) else json.dumps(body)
    return server.http.post("/v1/traces", content=content, headers=headers)


def test_spans_under_otlps_older_names_are_stored(server, project):
    def resource(name):
        return json.loads(as_otlp_json(request(project, span(name))))["resourceSpans"][0]

    old = resource("library")
    old["instrumentationLibrarySpans"] = old.pop("scopeSpans")
    [sent] = request(project, span("field 1000")).resource_spans
    by_resource = field(1, sent.resource.SerializeToString())
    by_resource += b"\xc2\x3e" + field(2, sent.scope_spans[0].SerializeToString())[1:]  # 1000
    for body in (
        {"batches": [resource("batch")], "resourceSpans": [resource("beside")]},
        {"resourceSpans": [resource("first"), old]},
        field(1, by_resource),
    ):
        assert export(server, body).status_code == 200
    stored = {found["name"] for found in listed_spans(server, project)}
    assert stored == {"batch", "beside", "first", "library", "field 1000"}


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"data": [{"spans": [{}]}]}, "`data` where `resourceSpans`"),
        ({"resourceLogs": [{}]}, "`resourceLogs` where `resourceSpans`"),
        ({"resourceSpans": [{"resource": {}, "spans": [{}]}]}, "`spans` where `scopeSpans`"),
        ({"resourceSpans": [{"scopeSpans": [{"span": [{}]}]}]}, "`span` where `spans`"),
        (field(9, b"spans"), "unknown field 9"),
        (field(1, field(9, b"spans")), "unknown field 9"),
    ],
)
def test_a_body_whose_content_is_not_understood_is_refused(server, body, said):
    reply = export(server, body)
    assert (reply.status_code, said.encode() in reply.content) == (400, True)


def test_a_zstd_body_may_have_several_frames_but_must_be_whole(server, project):
    frames = [
        pa.compress(request(project, span()).SerializeToString(), "zstd", True) for _ in range(2)
    ]
    assert export(server, frames[0][:-9], "zstd").status_code == 400
    assert export(server, b"".join(frames), "zstd").status_code == 200
    assert len(listed_spans(server, project)) == 2
