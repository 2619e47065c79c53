import gzip
import json

import pytest

import spanmill
from spanmill.client import otlp_import
from tests.support.otlp import request, span
from tests.support.stored import listed_spans
from tests.support.transports import as_otlp_json

TRICKY = 'brackets ]}[{ and "spans": [ and \\" and é'


@pytest.fixture
def requests():
    return [
        request(None, *(span("s", None, {"text": TRICKY}) for _ in range(4)), resource={"n": n})
        for n in range(2)
    ]


def documents(requests):
    return [json.loads(as_otlp_json(sent)) for sent in requests]


def protobuf(requests):
    return [sent.SerializeToString() for sent in requests]


FORMS = {
    "protobuf": lambda r: b"".join(protobuf(r)),
    "length-prefixed": lambda r: b"".join(len(b).to_bytes(4) + b for b in protobuf(r)),
    "lines": lambda r: b"\r\n\r\n".join(map(as_otlp_json, r)),
    "array": lambda r: json.dumps(documents(r), indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "resource-last": lambda r: json.dumps(
        {"resourceSpans": [dict(reversed(d["resourceSpans"][0].items())) for d in documents(r)]}
    ).encode(),
    "wrapped": lambda r: "".join(
        json.dumps({"result": d}, indent=1) for d in documents(r)
    ).encode(),
    "gzip": lambda r: b"".join(gzip.compress(as_otlp_json(sent)) for sent in r),
}


@pytest.mark.parametrize("request_bytes", [100, otlp_import.REQUEST_BYTES])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_whole_and_cut_up(
    client, project, tmp_path, monkeypatch, requests, form, request_bytes
):
    monkeypatch.setattr(otlp_import, "REQUEST_BYTES", request_bytes)
    (path := tmp_path / "traces").write_bytes(FORMS[form](requests))
    shares = []
    assert client.spans.import_file(path, project, shares.append)["spans"] == 8
    assert (len(shares), shares) == (8 if request_bytes == 100 else 1, sorted(shares))
    found = client.spans.query(project, select={"text": "text", "n": "float(resource['n'])"})
    assert (list(found["text"]), sorted(found["n"])) == ([TRICKY] * 8, [0] * 4 + [1] * 4)


def test_rejected_spans_and_other_signals_are_counted(server, client, project, tmp_path):
    sent = as_otlp_json(request(project, span(), span(span_id=b"short")))
    (path := tmp_path / "all.jsonl").write_bytes(b'{"resourceLogs": [{}]}\n' + sent)
    done = client.spans.import_file(path)
    assert (done["spans"], done["rejected"], done["skipped"], len(done["reasons"])) == (1, 1, 1, 1)
    assert len(listed_spans(server, project)) == 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda line: line + b"\n" + line[:-9], "line 2: the JSON that starts here is cut short"),
        (lambda line: line + b"\n\noops", "line 3: a JSON object or array was expected"),
        (
            lambda line: line + b"\n" + line.replace(b'"s"', b"[]"),
            "line 2: .*name.* 4 earlier spans",
        ),
        (lambda line: gzip.compress(line)[:-20], "damaged gzip"),
        (
            lambda line: request(None, span()).SerializeToString()[:-3],
            "byte 0: the protobuf is cut",
        ),
        (lambda line: line.decode().encode("utf-16"), "neither OTLP protobuf nor JSON in UTF-8"),
        (lambda line: b'{"data": []}', "holds no OTLP spans"),
        (lambda line: b"", "holds no OTLP spans"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(
    client, project, tmp_path, requests, damage, message
):
    (path := tmp_path / "traces").write_bytes(damage(as_otlp_json(requests[0])))
    with pytest.raises(spanmill.RequestError, match=message):
        client.spans.import_file(path, project)
