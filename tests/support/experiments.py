"""Stores experiments with chosen results, through the REST API."""

import json

CRASH = RuntimeError("it broke")
"""As an output, the task crashed. As a result, the evaluator did."""
ABSENT = object()
"""As an output, the run is missing. As a result, the evaluation is."""

TIMES = {"start_time": "2026-01-01T00:00:00+00:00", "end_time": "2026-01-01T00:00:00.25+00:00"}


class Suite:
    """A dataset whose examples have the ids e0, e1 and so on."""

    def __init__(self, server, name, size, **columns):
        self.http, self.name = server.http, name
        self.upload([{"n": n} for n in range(size)], **columns)

    def upload(self, inputs, **columns):
        ids = [f"e{given['n']}" for given in inputs]
        body = {"action": "update", "name": self.name, "inputs": inputs, "example_ids": ids}
        self.id = self.post("/v1/datasets/upload?sync=true", body | columns)["dataset_id"]
        self.examples = self.http.get(f"/v1/datasets/{self.id}/examples").json()["data"]["examples"]

    def send(self, path, body):
        """Unlike httpx, this lets NaN through."""
        headers = {"content-type": "application/json"}
        return self.http.post(path, content=json.dumps(body), headers=headers)

    def post(self, path, body):
        response = self.send(path, body)
        assert response.status_code == 200, response.text
        return response.json()["data"]

    def experiment(
        self, name=None, outputs=None, repetitions=1, traces=(), metadata=None, **results
    ):
        """Outputs and each evaluator's results are listed by example, then by repetition."""
        body = {"name": name, "repetitions": repetitions, "metadata": metadata}
        experiment = self.post(f"/v1/datasets/{self.id}/experiments", body)["id"]
        for place, output in enumerate(outputs or ["ok"] * len(self.examples) * repetitions):
            if output is ABSENT:
                continue
            run = TIMES | {
                "dataset_example_id": self.examples[place // repetitions]["node_id"],
                "repetition_number": place % repetitions + 1,
                "trace_id": traces[place] if traces else None,
                **({"error": repr(CRASH)} if output is CRASH else {"output": output}),
            }
            run_id = self.post(f"/v1/experiments/{experiment}/runs", run)["id"]
            for evaluator, column in results.items():
                if column[place] is not ABSENT:
                    self.evaluate(run_id, evaluator, column[place])
        return experiment

    def evaluate(self, run_id, name, result):
        given = {"result": {"label" if isinstance(result, str) else "score": result}}
        given = {"error": repr(CRASH)} if result is CRASH else given
        body = TIMES | given | {"experiment_run_id": run_id, "name": name}
        return self.post("/v1/experiment_evaluations", body)
