"""`Client.playground`: models are called by the server, with the server's keys."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from curation.contract.playground import (
    DatasetRun,
    DatasetRunRequest,
    Evaluator,
    ProviderInfo,
    ReplayEvent,
    ReplayRequest,
    SpanChat,
)
from spanmill.client.connection import Connection, arguments_of, segment
from spanmill.client.errors import ServerError

_FIRST_POLL_S, _SLOWEST_POLL_S = 0.05, 1.0


class Playground:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def providers(self) -> list[ProviderInfo]:
        return list(self._connection.pages("/v1/playground/providers"))

    def draft(self, span_id: str, project: str | None = None) -> SpanChat:
        """An LLM span's call as a `chat` to edit or save, with the `reply` that it got."""
        path = f"/v1/playground/spans/{segment(span_id)}"
        found: SpanChat = self._connection.data("GET", path, project=project)
        return found

    @arguments_of(ReplayRequest)
    def stream(self, span_id: str | None = None, **options: Any) -> Iterator[ReplayEvent]:
        """Replay a span or try a prompt, yielding events up to a `done` or an `error`."""
        body = {"span_id": span_id, **options}
        with self._connection.stream("POST", "/v1/playground/replays", body) as response:
            # Not `iter_lines`, which also splits at U+2028 and others that JSON leaves unescaped.
            rest = b""
            for chunk in response.iter_bytes():
                *frames, rest = (rest + chunk).split(b"\n\n")
                for frame in frames:
                    yield (event := msgspec.json.decode(frame.removeprefix(b"data: ")))
                    if event["type"] in ("done", "error"):
                        return
        raise ServerError("The server stopped in the middle of the answer.")

    @arguments_of(ReplayRequest)
    def replay(self, span_id: str | None = None, **options: Any) -> ReplayEvent:
        """The last event of `stream`. A model's failure raises `ServerError`."""
        *_, last = self.stream(span_id, **options)
        if last["error"]:
            raise ServerError(last["error"])
        return last

    @arguments_of(DatasetRunRequest)
    def start(self, dataset: str, prompt: str | None = None, **options: Any) -> DatasetRun:
        """Start running a prompt over a dataset, and return the experiment with its `state`.

        An evaluator can also be a dict, or just its kind, such as "exact_match".
        """
        evaluators = [_evaluator_fields(each) for each in options.get("evaluators", ())]
        body = {"dataset": dataset, "prompt": prompt, **options, "evaluators": evaluators}
        return self._run("POST", "runs", body)

    @arguments_of(DatasetRunRequest)
    def run(self, dataset: str, prompt: str | None = None, **options: Any) -> DatasetRun:
        """`start`, then `wait`."""
        return self.wait(self.start(dataset, prompt, **options)["id"])

    def progress(self, experiment: str) -> DatasetRun:
        return self._run("GET", f"runs/{segment(experiment)}")

    def wait(
        self, experiment: str, on_progress: Callable[[DatasetRun], None] | None = None
    ) -> DatasetRun:
        """Until the `state` is completed, cancelled, failed or unfinished."""
        pause = _FIRST_POLL_S
        while True:
            progress = self.progress(experiment)
            if on_progress:
                on_progress(progress)
            if progress["state"] != "running":
                return progress
            time.sleep(pause)
            pause = min(pause * 1.3, _SLOWEST_POLL_S)

    def cancel(self, experiment: str) -> DatasetRun:
        return self._run("POST", f"runs/{segment(experiment)}/cancel")

    def resume(self, experiment: str) -> DatasetRun:
        """Start on the runs that are missing or failed."""
        return self._run("POST", f"runs/{segment(experiment)}/resume")

    def _run(self, method: str, path: str, body: Any = None) -> DatasetRun:
        run: DatasetRun = self._connection.data(method, f"/v1/playground/{path}", body)
        return run


def _evaluator_fields(evaluator: object) -> object:
    if isinstance(evaluator, Evaluator):
        return evaluator.model_dump()
    return {"kind": evaluator} if isinstance(evaluator, str) else evaluator
