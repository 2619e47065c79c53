"""The whole loop, from traces to a verdict, through the same client that the commands use."""

import time
from contextlib import closing

import click

from collector.api.wire import iso_time
from curation.contract.datasets import DatasetExample
from spanmill.cli.curate.promote import print_promotion
from spanmill.cli.find.span_options import percent
from spanmill.cli.output import counted, print_table, say
from spanmill.cli.test.comparison import formats, report
from spanmill.client import Client
from spanmill.client.connection import Connection
from spanmill.demo.agent import FIXED, LIVE, ROUTER_MODEL, Agent, Release
from spanmill.demo.tickets import PROMPTS, Ticket
from spanmill.demo.traffic import traced_agent, work_for_a_day

PROJECT = "parcel-support"
DATASET = "support-cases"
_ROOTS = "parent_id is None"
_SAMPLE = 80
_LEFT_TO_REVIEW = 8


class Story:
    def __init__(self, client: Client, api_key: str | None) -> None:
        self._client, self._api_key = client, api_key
        self._tickets: dict[str, Ticket] = {}
        """By text."""

    def tell(self) -> None:
        self._trace()
        self._find_failures()
        self._promote()
        self._review()
        self._gate_the_fix()

    def _trace(self) -> None:
        _step("1. A support agent with a scripted model handles a simulated day of tickets")
        with traced_agent(self._client.url, self._api_key, PROJECT, LIVE) as agent:
            handled = work_for_a_day(agent)
        self._tickets = {ticket.text: ticket for ticket, _ in handled}
        # The simulated customers give a thumbs-down when the wrong desk answers.
        misrouted = [turn.span_id for ticket, turn in handled if turn.desk != ticket.desk]
        self._client.spans.annotate(misrouted, "feedback", label="bad", annotator_kind="CODE")
        spans = counted(self._client.spans.count(PROJECT), "span")
        errors = self._client.spans.count(PROJECT, "status_code == 'ERROR'")
        say(f"It sent {spans} in {counted(len(handled), 'trace')}, of which {errors} raised.")

    def _find_failures(self) -> None:
        _step("2. What went wrong all the same?", f"failures --project {PROJECT}")
        found = self._client.spans.failures(PROJECT)
        say(f"{percent(found['failure_rate'])} of the traces have a signal.")
        print_table(
            ["Count", "Signal", "Span", "Evidence"],
            [(g["count"], g["signal"], g["name"], g["sample"]["message"]) for g in found["groups"]],
        )

    def _promote(self) -> None:
        command = f"promote --project {PROJECT} --where '{_ROOTS}' --sample {_SAMPLE} -d {DATASET}"
        _step("3. A sample of good and bad turns becomes a dataset", command)
        promotions = self._client.promotions
        print_promotion(promotions.run(DATASET, project=PROJECT, where=_ROOTS, sample=_SAMPLE))
        self._client.rules.create(
            "keep-failures", DATASET, project=PROJECT, where="len(signals) > 0", root=True
        )
        say("A rule will add the next failures as they arrive.")

    def _review(self) -> None:
        _step("4. No bad answer is taken as right: each waits for review")
        datasets = self._client.datasets
        waiting = [each for each in datasets.examples(DATASET) if each["review"] == "needs_review"]
        for example in waiting[_LEFT_TO_REVIEW:]:
            right = {"output": self._ticket(example).reply()}
            datasets.review(DATASET, "correct", example["id"], output=right, reviewer="demo script")
        corrected = len(waiting[_LEFT_TO_REVIEW:])
        say(
            f"The script wrote the right answer for {corrected}, and left {_LEFT_TO_REVIEW} to you."
        )

    def _gate_the_fix(self) -> None:
        _step("5. Is the fix better?", "compare live fixed --fail-on-regression")
        for name, release, tag in (("live", LIVE, "production"), ("fixed", FIXED, "staging")):
            system = {"role": "system", "content": PROMPTS[release.prompt_version]}
            messages = [system, {"role": "user", "content": "{{input}}"}]
            chat = {"provider": "openai", "model": ROUTER_MODEL, "messages": messages}
            self._client.prompts.save("pick-desk", chat, tags=[tag])
            self._run_experiment(name, release)
        self._client.experiments.tag("live")
        comparison = self._client.experiments.compare("live", "fixed")
        formats.print_blocks(report.blocks(comparison, [], "regressed"))

    def _run_experiment(self, name: str, release: Release) -> None:
        """What the Phoenix client's `run_experiment` does, which the demo does not depend on."""
        with closing(Connection(self._client.url, self._api_key, timeout=60)) as api:
            new = {"name": name, "splits": ["reviewed"]}
            experiment = api.data("POST", f"/v1/datasets/{DATASET}/experiments", new)
            with traced_agent(api.url, self._api_key, experiment["project_name"], release) as agent:
                agent.now, agent.depot_trouble = time.time_ns() - 600 * 10**9, 0.1
                for example in self._client.datasets.examples(DATASET, splits=["reviewed"]):
                    self._run_example(api, experiment["id"], agent, example)

    def _run_example(
        self, api: Connection, experiment_id: str, agent: Agent, example: DatasetExample
    ) -> None:
        began = agent.now
        turn = agent.handle(self._ticket(example), {})
        times = {"start_time": iso_time(began), "end_time": iso_time(agent.now)}
        output = {"output": turn.reply}
        run = {
            "dataset_example_id": example["node_id"],
            "output": output,
            "trace_id": turn.trace_id,
        }
        run_id = api.data("POST", f"/v1/experiments/{experiment_id}/runs", run | times)["id"]
        result = {"score": float(output == example["output"])}
        evaluation = {"experiment_run_id": run_id, "name": "right_answer", "result": result}
        api.call("POST", "/v1/experiment_evaluations", evaluation | times)

    def _ticket(self, example: DatasetExample) -> Ticket:
        return self._tickets[example["input"]["input"]]


def _step(title: str, command: str = "") -> None:
    click.secho(f"\n{title}", bold=True)
    if command:
        click.secho(f"$ spanmill {command}", dim=True)
