"""`Client.playground`: models are called by the server, with the server's keys.

The `edits` are `provider`, `model`, `messages`, `tools` and `template_format`, which replace the
span's or prompt's, and `parameters`, which are merged in (None removes one).
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from spanmill.client.connection import Connection, segment
from spanmill.client.errors import ServerError

Record = dict[str, Any]

_FIRST_POLL_S, _SLOWEST_POLL_S = 0.05, 1.0


class Playground:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def providers(self) -> list[Record]:
        return list(self._connection.pages("/v1/playground/providers"))

    def draft(self, span_id: str, project: str | None = None) -> Record:
        """An LLM span's call as a `chat` to edit or save, with the `reply` that it got."""
        return self._record("GET", f"spans/{segment(span_id)}", project=project)

    def stream(
        self,
        span_id: str | None = None,
        *,
        project: str | None = None,
        prompt: str | None = None,
        variables: Mapping[str, Any] | None = None,
        **edits: Any,
    ) -> Iterator[Record]:
        """Replay a span or try a prompt, yielding events up to a `done` or an `error`."""
        body = {"span_id": span_id, "project": project, "prompt": prompt, **edits}
        body["variables"] = variables or {}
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

    def replay(self, span_id: str | None = None, **options: Any) -> Record:
        """The last event of `stream`. A model's failure raises `ServerError`."""
        *_, last = self.stream(span_id, **options)
        if last["error"]:
            raise ServerError(last["error"])
        return last

    def start(
        self,
        dataset: str,
        prompt: str | None = None,
        *,
        evaluators: Sequence[str | Mapping[str, Any]] = (),
        **options: Any,
    ) -> Record:
        """Start running a prompt over a dataset, and return the experiment with its `state`.

        An evaluator is a kind, such as "exact_match", or an object with a `kind`. Besides the
        edits, the options are name, description, metadata, version, splits, repetitions,
        concurrency and variables.
        """
        specified = [{"kind": each} if isinstance(each, str) else each for each in evaluators]
        body = {"dataset": dataset, "prompt": prompt, "evaluators": specified, **options}
        return self._record("POST", "runs", body)

    def run(self, dataset: str, prompt: str | None = None, **options: Any) -> Record:
        """`start`, then `wait`."""
        return self.wait(self.start(dataset, prompt, **options)["id"])

    def progress(self, experiment: str) -> Record:
        return self._record("GET", f"runs/{segment(experiment)}")

    def wait(self, experiment: str, on_progress: Callable[[Record], None] | None = None) -> Record:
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

    def cancel(self, experiment: str) -> Record:
        return self._record("POST", f"runs/{segment(experiment)}/cancel")

    def resume(self, experiment: str) -> Record:
        """Start on the runs that are missing or failed."""
        return self._record("POST", f"runs/{segment(experiment)}/resume")

    def _record(self, method: str, path: str, body: Any = None, **params: Any) -> Record:
        record: Record = self._connection.data(method, f"/v1/playground/{path}", body, **params)
        return record
