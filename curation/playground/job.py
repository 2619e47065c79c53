"""The work of one dataset run: call the model, evaluate, trace and record, example by example."""

import asyncio
import functools
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from collector.errors import InvalidInputError, SpanmillError, TooLargeError, UnavailableError
from collector.model.chat.message import Message
from collector.model.json_text import as_text
from curation.datasets.model import Example
from curation.experiments.model import (
    NO_EXPECTED_OUTPUT,
    NewRun,
    StoredEvaluation,
    StoredExperiment,
    StoredRun,
)
from curation.experiments.service import Experiments
from curation.playground import judge
from curation.playground.call import Call
from curation.playground.connection import Connection
from curation.playground.evaluators import passes
from curation.playground.examples import conversation_in
from curation.playground.plan import Plan, expected
from curation.playground.tracing import ExportSpans, export_request
from curation.prompts.chat import Chat

JUDGE_PROJECT = "evaluators"
"""Where the Phoenix client puts evaluators' spans too."""

_PAGE = 100
_EXPORT_WAITS_S = (0, 1, 2)


class StopRunError(SpanmillError):
    """Going on would only fail again."""


@dataclass
class Job:
    experiment: StoredExperiment
    plan: Plan
    connections: Mapping[str, Connection]
    """By provider."""
    experiments: Experiments
    export_spans: ExportSpans

    async def work(self) -> None:
        """Do whatever the experiment still lacks."""
        try:
            await self._each(self._unjudged(), self._judge_again)
            await self._each(self._incomplete(), self._run)
        finally:
            for connection in self.connections.values():
                await connection.close()

    async def _each(self, items: AsyncIterator[tuple[Any, ...]], do: Callable[..., Any]) -> None:
        free = asyncio.Semaphore(self.plan.concurrency)

        async def one(item: tuple[Any, ...]) -> None:
            await do(*item)
            free.release()

        async with asyncio.TaskGroup() as group:
            async for item in items:
                await free.acquire()
                group.create_task(one(item))

    async def _incomplete(self) -> AsyncIterator[tuple[Example, int]]:
        find, after = self.experiments.runs.incomplete, 0
        while found := await asyncio.to_thread(find, self.experiment.id, after, _PAGE):
            after = found[-1][0].id
            for example, repetitions in found:
                for repetition in repetitions:
                    yield example, repetition

    async def _unjudged(self) -> AsyncIterator[tuple[Example, StoredRun, list[str]]]:
        runs, after = self.experiments.runs, 0
        judges = [name for name, e in self.plan.evaluators.items() if e.kind == "judge"]
        while found := runs.unevaluated(self.experiment.id, judges, after, _PAGE):
            after = found[-1][0].id
            examples = runs.examples(self.experiment.id, [run.example_id for run, _ in found])
            for run, names in found:
                yield examples[run.example_id], run, names

    async def _run(self, example: Example, repetition: int) -> None:
        connection = self.connections[self.plan.chat.provider]
        new_run = functools.partial(NewRun, example_id=example.id, repetition=repetition)
        calls: list[Call] = []
        try:
            call = self.plan.call_for(example, connection)
        except (InvalidInputError, TooLargeError) as error:
            now = time.time_ns()
            run = new_run(output=None, start_time=now, end_time=now, error=str(error))
        else:
            calls.append(call)
            trace_id = await self._traced(connection, call, self.experiment.project_name, "run")
            run = new_run(
                output=None if call.error else _output(call.reply, example),
                start_time=call.start_time,
                end_time=call.end_time,
                trace_id=trace_id,
                error=call.error,
            )
        evaluations = [await self._evaluate(n, example, run, calls) for n in self.plan.evaluators]
        await asyncio.to_thread(self._record, run, evaluations)
        _stop_if_hopeless(calls)

    async def _judge_again(self, example: Example, run: StoredRun, names: list[str]) -> None:
        calls: list[Call] = []
        evaluations = [await self._evaluate(name, example, run, calls) for name in names]
        await asyncio.to_thread(self._record, run, evaluations)
        _stop_if_hopeless(calls)

    async def _evaluate(
        self, name: str, example: Example, run: NewRun, calls: list[Call]
    ) -> StoredEvaluation:
        """Whatever stops an evaluator is an error, which leaves the score missing."""
        evaluator, start = self.plan.evaluators[name], time.time_ns()
        result: dict[str, Any] = {"annotator_kind": "LLM" if evaluator.kind == "judge" else "CODE"}
        try:
            if run.error:
                raise InvalidInputError("The model gave no answer to evaluate.")
            if not (wanted := expected(evaluator, example)):
                raise InvalidInputError(NO_EXPECTED_OUTPUT)
            reply = _reply(run.output)
            if evaluator.kind == "judge":
                connection = self.connections[str(evaluator.provider)]
                messages = judge.question(evaluator, example.input, reply, wanted)
                call = connection.prepare(Chat(model=str(evaluator.model), messages=messages))
                calls.append(call)
                result["trace_id"] = await self._traced(connection, call, JUDGE_PROJECT, name)
                if call.error:
                    raise InvalidInputError(call.error)
                passed, result["explanation"] = judge.verdict(call.reply.text)
            else:
                passed = await asyncio.to_thread(passes, evaluator, reply, wanted)
                shown = as_text(wanted.tool_calls or wanted.value)[:500]
                result["explanation"] = None if passed else f"Expected: {shown}"
            result |= {"score": float(passed), "label": "pass" if passed else "fail"}
        except InvalidInputError as error:
            result["error"] = str(error)
        return StoredEvaluation(name=name, start_time=start, end_time=time.time_ns(), **result)

    async def _traced(
        self, connection: Connection, call: Call, project: str, name: str
    ) -> str | None:
        """Make the call and store its span, even if cancelled. Returns the stored trace's id."""
        try:
            await connection.complete(call)
        finally:
            stored = await asyncio.to_thread(self._store_span, call, project, name)
        return call.trace_id if stored else None

    def _store_span(self, call: Call, project: str, name: str) -> bool:
        """A paid answer is kept even when its span cannot be."""
        metadata = {"experiment": self.experiment.name, "prompt": self.plan.prompt}
        request = export_request(call, project, name, metadata)
        for wait in _EXPORT_WAITS_S:
            time.sleep(wait)
            try:
                self.export_spans(request)
            except UnavailableError:
                continue
            except TooLargeError:
                break
            return True
        return False

    def _record(self, run: NewRun, evaluations: list[StoredEvaluation]) -> None:
        """In one transaction, so that no crash leaves a run without its scores."""
        runs = self.experiments.runs
        with self.experiments.datasets.database.write():
            run_id = run.id if isinstance(run, StoredRun) else runs.record(self.experiment.id, run)
            for evaluation in evaluations:
                runs.evaluate(run_id, evaluation)


def _output(reply: Message, example: Example) -> Any:
    """In the shape of the example: messages for a conversation, and text for flat fields."""
    as_messages = reply.tool_calls or conversation_in(example.input)
    return {"messages": [reply.plain()]} if as_messages else reply.text


def _reply(output: Any) -> Message:
    messages = conversation_in(output) if isinstance(output, dict) else None
    return messages[-1] if messages else Message(role="assistant", content=as_text(output))


def _stop_if_hopeless(calls: list[Call]) -> None:
    for call in calls:
        if call.hopeless:
            raise StopRunError(call.error)
