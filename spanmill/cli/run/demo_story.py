"""The whole loop, from traces to a verdict, through the same client that the commands use."""

import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import click

from collector.api.wire import iso_time
from spanmill.cli.output import counted, print_table, say
from spanmill.cli.test.comparison import formats, report
from spanmill.client import Client
from spanmill.client.connection import Connection
from spanmill.demo.agent import ROUTER_MODEL, Agent, Turn
from spanmill.demo.tickets import PROMPTS, Ticket
from spanmill.demo.traffic import traced_agent, work_for_a_day

PROJECT = "parcel-support"
_FAILED_RUNS = "parent_id is None and status_code == 'ERROR'"
_CORRECTED = "annotations['right_desk']"


class Story:
    def __init__(self, client: Client, api_key: str | None) -> None:
        self._client, self._api_key = client, api_key

    def tell(self) -> None:
        self._trace()
        self._find_failures()
        self._promote()
        self._test_a_new_prompt()

    def _trace(self) -> None:
        _step("1. A support agent with a scripted model handles a simulated day of tickets")
        with traced_agent(self._client.url, self._api_key, PROJECT) as agent:
            handled = work_for_a_day(agent)
        self._give_feedback(handled[::3])
        spans = counted(self._client.spans.count(PROJECT), "span")
        say(f"The OpenTelemetry SDK sent {spans} in {counted(len(handled), 'trace')}.")

    def _give_feedback(self, handled: list[tuple[Ticket, Turn]]) -> None:
        """Simulated: the script knows the right desk for each ticket."""
        by_verdict: dict[tuple[str, str, float | None], list[str]] = {}
        for ticket, turn in handled:
            if turn.desk:
                feedback = ("good", 1.0) if turn.desk == ticket.desk else ("bad", 0.0)
                for verdict in (("feedback", *feedback), ("right_desk", ticket.desk, None)):
                    by_verdict.setdefault(verdict, []).append(turn.span_id)
        for (name, label, score), ids in by_verdict.items():
            self._client.spans.annotate(ids, name, label=label, score=score, annotator_kind="CODE")

    def _find_failures(self) -> None:
        where = "span_kind != 'AGENT'"
        _step("2. What is breaking?", f'failures --project {PROJECT} --where "{where}"')
        groups = self._client.spans.failures(PROJECT, where)["groups"]
        print_table(
            ["Count", "Span", "Exception", "Message"],
            [(g["count"], g["name"], g["exception_type"], g["error_pattern"]) for g in groups],
        )

    def _promote(self) -> None:
        command = f'promote --project {PROJECT} --where "{_FAILED_RUNS}" --dataset failed-runs'
        _step("3. The failed runs become a dataset", command)
        result = self._client.promotions.run("failed-runs", project=PROJECT, where=_FAILED_RUNS)
        say(f"{counted(result['matched'], 'span')} matched, and {result['added']} became examples.")
        examples = self._client.datasets.examples("failed-runs", limit=3)
        print_table(
            ["Input", "Source span"],
            [
                (*each["input"].values(), each["source"]["span_id"])
                for each in examples
                if each["source"]
            ],
        )
        self._client.rules.create(
            "keep-failed-runs", "failed-runs", project=PROJECT, where=_FAILED_RUNS
        )
        say("A rule will add the next ones as they arrive.")

    def _test_a_new_prompt(self) -> None:
        _step("4. Is a new routing prompt better?", "compare first-prompt second-prompt")
        self._client.promotions.run(
            "routing",
            project=PROJECT,
            where=_CORRECTED,
            input={"ticket": "input.value"},
            output={"desk": f"{_CORRECTED}.label"},
            splits={"train": 0.7, "test": 0.3},
            review="none",
            description="Tickets whose right desk is known",
        )
        for version, name in enumerate(("first-prompt", "second-prompt")):
            system = {"role": "system", "content": PROMPTS[version]}
            messages = [system, {"role": "user", "content": "{{ticket}}"}]
            chat = {"provider": "openai", "model": ROUTER_MODEL, "messages": messages}
            self._client.prompts.save("pick-desk", chat, tags=[("production", "staging")[version]])
            self._run_experiment(name, version)
        self._client.experiments.tag("first-prompt")
        comparison = self._client.experiments.compare("first-prompt", "second-prompt")
        formats.print_blocks(report.blocks(comparison, [], "regressed"))

    def _run_experiment(self, name: str, prompt_version: int) -> None:
        """What the Phoenix client's `run_experiment` does, which the demo does not depend on."""
        with closing(Connection(self._client.url, self._api_key, timeout=60)) as api:
            experiment = api.data("POST", "/v1/datasets/routing/experiments", {"name": name})
            with traced_agent(api.url, self._api_key, experiment["project_name"]) as agent:
                agent.now = time.time_ns() - 60 * 10**9
                for example in self._client.datasets.examples("routing"):
                    _run_example(api, experiment["id"], agent, example, prompt_version)


def _run_example(
    api: Connection, experiment_id: str, agent: Agent, example: Mapping[str, Any], version: int
) -> None:
    began = agent.now
    desk, trace_id = agent.route(example["input"]["ticket"], version)
    times = {"start_time": iso_time(began), "end_time": iso_time(agent.now)}
    run = {"dataset_example_id": example["node_id"], "output": {"desk": desk}, "trace_id": trace_id}
    run_id = api.data("POST", f"/v1/experiments/{experiment_id}/runs", run | times)["id"]
    result = {"score": float(desk == example["output"]["desk"])}
    evaluation = {"experiment_run_id": run_id, "name": "right_desk", "result": result}
    api.call("POST", "/v1/experiment_evaluations", evaluation | times)


def _step(title: str, command: str = "") -> None:
    click.secho(f"\n{title}", bold=True)
    if command:
        click.secho(f"$ spanmill {command}", dim=True)
