import socket
from urllib.parse import quote

import pytest

from tests.support.otlp import request, span


def test_a_body_of_too_many_values_is_refused_unparsed(server):
    reply = server.http.post("/v1/span_annotations", json={"data": [0] * 250_000})
    assert (reply.status_code, "250,000 JSON values" in reply.json()["detail"]) == (413, True)


def test_headers_without_end_are_cut_off(server):
    address = server.http.base_url
    with socket.create_connection((address.host, address.port), timeout=60) as link:
        link.sendall(b"GET /healthz HTTP/1.1\r\n")
        with pytest.raises(ConnectionError):
            for _ in range(64):
                link.sendall(b"a: " + b"x" * 2**20 + b"\r\n")


def test_commas_in_text_are_no_values(server, project):
    body = {"name": project, "description": '", [' * 200_000}
    assert server.http.post("/v1/projects", json=body).json()["data"]["name"] == project


def test_a_line_break_in_a_path_is_part_of_the_name(server, project):
    for name in (project, f"{project}\n", f"{project}\nb"):
        server.send(request(name, span()))
    for name in (f"{project}\n", f"{project}\nb"):
        assert server.http.delete(f"/v1/projects/{quote(name)}").status_code == 204
    left = server.http.get("/v1/projects", params={"name_contains": project}).json()["data"]
    assert [each["name"] for each in left] == [project]


@pytest.mark.parametrize(
    ("description", "refusal"),
    [
        (rb'"\ud800"', "lone surrogate"),
        (rb'"a\uDC00"', "lone surrogate"),
        (rb'"\ud83d\\\udc22"', "lone surrogate"),
        (b'"\xed\xa0\x80"', "lone surrogate"),
        (b"[" * 5000 + b"]" * 5000, "nested too deeply"),
        (rb'"\ud83d\udc22 \\ud800 ' + "한".encode() + b"[" * 5000 + b'"', None),
    ],
)
def test_json_that_cannot_be_stored_is_refused(server, project, description, refusal):
    body = b'{"name": "%b", "description": %b}' % (project.encode(), description)
    headers = {"content-type": "application/json"}
    reply = server.http.post("/v1/projects", content=body, headers=headers)
    assert reply.status_code == (422 if refusal else 200)
    assert (refusal or project) in reply.text
