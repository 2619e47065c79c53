import pytest

from tests.support.otlp import request, span

PARTS = ("added", "already_present", "duplicate", "removed", "empty", "no_root", "sampled_out")


def ticket(text, **options):
    return span("triage", "AGENT", {"input.value": text, "output.value": "reply"}, **options)


class Bench:
    """A project on the shared server, and a dataset of the same name."""

    def __init__(self, server, client, name):
        self.server, self.client, self.name = server, client, name

    def send(self, *spans):
        self.server.send(request(self.name, *spans))

    def promote(self, dataset=None, **options):
        options = {"project": self.name, "preview": 100, **options}
        result = self.client.promotions.run(dataset or self.name, **options)
        assert result["matched"] == sum(result[part] for part in (*PARTS, "unexamined"))
        return result

    def counts(self, **options):
        result = self.promote(**options)
        return {part: result[part] for part in PARTS if result[part]}

    def example_of(self, made, **options):
        self.send(made)
        [example] = self.promote(span_ids=[made.span_id.hex()], **options)["examples"]
        return example

    def examples(self, **params):
        reply = self.server.http.get(f"/v1/datasets/{self.name}/examples", params=params)
        return reply.raise_for_status().json()["data"]["examples"]

    def annotate(self, made, name, target="span", **result):
        about = {f"{target}_id": getattr(made, f"{target}_id").hex()}
        data = [{**about, "name": name, "annotator_kind": "HUMAN", "result": result}]
        reply = self.server.http.post(f"/v1/{target}_annotations?sync=true", json={"data": data})
        reply.raise_for_status()


@pytest.fixture
def bench(server, client, project):
    return Bench(server, client, project)
