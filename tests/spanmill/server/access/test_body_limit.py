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


def test_half_a_character_in_a_project_is_refused(server, project):
    for body in ('{"name": "\\ud800"}', f'{{"name": "{project}", "description": "\\ud800"}}'):
        headers = {"content-type": "application/json"}
        assert server.http.post("/v1/projects", content=body, headers=headers).status_code == 422
