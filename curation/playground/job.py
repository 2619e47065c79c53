"""The work of one dataset run: call the model, evaluate, trace and record, example by example."""

import asyncio
import functools
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from collector.errors import InvalidInputError, SpanmillError, TooLargeError
from collector.model.chat.message import Function, Message, ToolCall
from collector.model.json_text import as_text
from curation.datasets.model import Example
from curation.evaluators import judge
from curation.evaluators.matching import mismatch, tool_calls_in
from curation.evaluators.trajectories import answer_of, is_trajectory, trajectory_in
from curation.experiments.model import (
    NO_EXPECTED_OUTPUT,
    NewRun,
    StoredEvaluation,
    StoredExperiment,
    StoredRun,
)
from curation.experiments.service import Experiments
from curation.models.chat import Chat, conversation_in
from curation.models.client import ModelClient
from curation.models.completion import Completion
from curation.models.service import Models
from curation.models.tracing import EVALUATOR_PROJECT
from curation.playground.plan import RunPlan, expected
from curation.playground.tool_replay import RecordedTools

_PAGE = 100


class StopRunError(SpanmillError):
    """Ends a dataset run after a failure that every further call would repeat."""


@dataclass
class RunJob:
    experiment: StoredExperiment
    plan: RunPlan
    clients: Mapping[str, ModelClient]
    """By provider."""
    experiments: Experiments
    models: Models

    async def work(self) -> None:
        """Do whatever the experiment still lacks."""
        try:
            await self._each(self._unscored(), self._evaluate_again)
            await self._each(self._incomplete(), self._run)
        finally:
            for client in self.clients.values():
                await client.close()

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

    async def _unscored(self) -> AsyncIterator[tuple[Example, StoredRun, list[str]]]:
        runs, after = self.experiments.runs, 0
        while found := runs.unevaluated(self.experiment.id, self.plan.evaluators, after, _PAGE):
            after = found[-1][0].id
            examples = runs.examples(self.experiment.id, [run.example_id for run, _ in found])
            for run, names in found:
                yield examples[run.example_id], run, names

    async def _run(self, example: Example, repetition: int) -> None:
        client = self.clients[self.plan.chat.provider]
        new_run = functools.partial(NewRun, example_id=example.id, repetition=repetition)
        calls: list[Completion] = []
        start = time.time_ns()
        try:
            traced = await self._answer(client, example, calls)
        except (InvalidInputError, TooLargeError) as error:
            run = new_run(output=None, start_time=start, end_time=time.time_ns(), error=str(error))
        else:
            last = calls[-1]
            run = new_run(
                output=None if last.error else _output(calls, example),
                start_time=calls[0].start_time,
                end_time=last.end_time,
                trace_id=last.trace_id if traced else None,
                error=last.error,
                note=last.note or _unfinished_note(last, example),
            )
        evaluations = [await self._evaluate(n, example, run, calls) for n in self.plan.evaluators]
        await asyncio.to_thread(self._record, run, evaluations)
        _stop_if_fatal(calls)

    async def _answer(self, client: ModelClient, example: Example, calls: list[Completion]) -> bool:
        """Adds the calls that answer an example, and returns whether their spans were stored.

        That is one call, or for a trajectory as many as the model makes before it answers.
        """
        call, project = self.plan.call_for(example, client), self.experiment.project_name
        tools = RecordedTools(example) if is_trajectory(example.output) else None
        while True:
            calls.append(call)
            traced = await self._call(client, call, project, "run")
            if not tools or call.error or call.note or not call.reply.tool_calls:
                return traced
            if len(calls) >= tools.most_steps:
                return traced
            said = [*call.chat.messages, call.reply, *tools.results_for(call.reply)]
            call = client.prepare(call.chat.model_copy(update={"messages": said}))
            call.trace_id = calls[0].trace_id

    async def _evaluate_again(self, example: Example, run: StoredRun, names: list[str]) -> None:
        calls: list[Completion] = []
        evaluations = [await self._evaluate(name, example, run, calls) for name in names]
        await asyncio.to_thread(self._record, run, evaluations)
        _stop_if_fatal(calls)

    async def _evaluate(
        self, name: str, example: Example, run: NewRun, calls: list[Completion]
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
                client = self.clients[str(evaluator.provider)]
                messages = judge.example_question(evaluator, example.input, reply, wanted)
                call = judge.judge_call(client, Chat(model=str(evaluator.model), messages=messages))
                calls.append(call)
                if await self._call(client, call, EVALUATOR_PROJECT, name):
                    result["trace_id"] = call.trace_id
                passed, result["explanation"] = judge.grade_of(call)
            else:
                result["explanation"] = await asyncio.to_thread(mismatch, evaluator, reply, wanted)
                passed = result["explanation"] is None
            result |= {"score": float(passed), "label": "pass" if passed else "fail"}
        except InvalidInputError as error:
            result["error"] = str(error)
        return StoredEvaluation(name=name, start_time=start, end_time=time.time_ns(), **result)

    async def _call(self, client: ModelClient, call: Completion, project: str, name: str) -> bool:
        """Make the call and store its span, even if cancelled. Returns whether that was stored."""
        try:
            await client.complete(call)
        finally:
            stored = await asyncio.to_thread(self._store_span, call, project, name)
        return stored

    def _store_span(self, call: Completion, project: str, name: str) -> bool:
        metadata = {"experiment": self.experiment.name, "prompt": self.plan.prompt}
        try:
            self.models.store_span(call, project, name, metadata)
        except SpanmillError:
            return False  # A paid answer is kept even when its span cannot be.
        return True

    def _record(self, run: NewRun, evaluations: list[StoredEvaluation]) -> None:
        """In one transaction, so that no crash leaves a run without its scores."""
        runs = self.experiments.runs
        with self.experiments.datasets.database.write():
            run_id = run.id if isinstance(run, StoredRun) else runs.record(self.experiment.id, run)
            for evaluation in evaluations:
                runs.evaluate(run_id, evaluation)


def _output(calls: list[Completion], example: Example) -> Any:
    """In the shape of the example: a trajectory, messages for a conversation, or else text."""
    reply = calls[-1].reply
    if is_trajectory(example.output):
        steps = [step for call in calls for step in tool_calls_in(call.reply)]
        return {"tool_calls": steps, "answer": reply.text}
    as_messages = reply.tool_calls or conversation_in(example.input)
    return {"messages": [reply.plain()]} if as_messages else reply.text


def _unfinished_note(last: Completion, example: Example) -> str | None:
    if last.reply.tool_calls and not last.error and is_trajectory(example.output):
        return "The model kept calling tools, and was stopped."
    return None


def _reply(output: Any) -> Message:
    if is_trajectory(output):
        steps = trajectory_in(output) or ()
        calls = [ToolCall(Function(step["name"], as_text(step["arguments"]))) for step in steps]
        return Message("assistant", as_text(answer_of(output)), calls)
    messages = conversation_in(output) if isinstance(output, dict) else None
    return messages[-1] if messages else Message("assistant", as_text(output))


def _stop_if_fatal(calls: list[Completion]) -> None:
    for call in calls:
        if call.is_fatal:
            raise StopRunError(call.error)
