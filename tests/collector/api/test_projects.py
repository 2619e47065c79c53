import httpx
import pytest

from tests.support.otlp import request, span
from tests.support.traffic import frame


def test_lifecycle(phoenix, project):
    projects, name = phoenix.projects, f"{project} é%"
    created = projects.create(name=name, description="before")
    with pytest.raises(httpx.HTTPStatusError, match="409"):
        projects.create(name=name)
    projects.update(project_id=created["id"], description="after")
    assert projects.get(project_name=name) == created | {"description": "after"}
    assert [found["id"] for found in projects.list(name_contains=project.upper())] == [
        created["id"]
    ]
    projects.delete(project_name=name)
    with pytest.raises(httpx.HTTPStatusError, match="404"):
        projects.get(project_name=name)


def test_an_id_works_like_the_name(phoenix, traffic):
    project_id = phoenix.projects.get(project_name=traffic.project)["id"]
    assert set(frame(phoenix, project_id).index) == set(traffic.span_ids.values())
    assert len(phoenix.spans.get_spans(project_identifier=project_id)) == 7


def test_a_name_with_slashes_and_dots(server, client, project):
    name = f"../{project}/spans/."
    server.send(request(name, span(error="broken")))
    assert client.spans.count(name) == client.spans.failures(name)["groups"][0]["count"] == 1


def test_default_stays(server):
    assert server.http.delete("/v1/projects/default").status_code == 403
