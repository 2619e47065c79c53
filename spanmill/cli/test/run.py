"""`spanmill run`."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, get_args

import click
import msgspec

from curation.contract.playground import DatasetRun, Evaluator, EvaluatorKind
from spanmill.cli.output import counted, note, print_json, progress_bar, say
from spanmill.cli.remote import SERVER_TROUBLE, fail, remote
from spanmill.cli.test.comparison.report import print_scores
from spanmill.client import Client

_Options = dict[str, Any]

_KINDS = get_args(EvaluatorKind)
_EVALUATOR = re.compile(rf"(?:([^:=]+):)?({'|'.join(_KINDS)})(?:=(.+))?", re.DOTALL)
_INTERRUPTED = 130


def _pairs(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise click.BadParameter(f"{text!r} has no = in it.")
    return dict(text.split("=", 1) for text in texts)


def _evaluators(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[_Options]:
    found = []
    for text in texts:
        if not (match := _EVALUATOR.fullmatch(text)):
            raise click.BadParameter(f"{text!r} is not one of {', '.join(_KINDS)}.")
        found.append(dict(zip(("name", "kind", "value"), match.groups(), strict=True)))
    return found


@click.command()
@click.argument("prompt", required=False)
@click.option("--dataset", help="Its name or id.")
@click.option("--version", help="The dataset's version, by number or tag. [default: the latest]")
@click.option("--split", "splits", multiple=True, help="Only this split. Repeatable.")
@click.option("--provider", help="One that the server is configured with. [default: the prompt's]")
@click.option("--model", help="[default: the prompt's]")
@click.option(
    "--param",
    "parameters",
    multiple=True,
    metavar="NAME=JSON",
    callback=_pairs,
    help="Set a model parameter, or remove it with null. Repeatable.",
)
@click.option(
    "--var",
    "variables",
    multiple=True,
    metavar="NAME=FIELD",
    callback=_pairs,
    help="Fill a variable from an input field of another name. Repeatable.",
)
@click.option(
    "--eval",
    "evaluators",
    multiple=True,
    metavar="[NAME:]KIND[=VALUE]",
    callback=_evaluators,
    help=f"One of {', '.join(_KINDS)}. VALUE stands in for the expected output. Repeatable.",
)
@click.option("--expected", metavar="FIELD", help="Compare with only this field of the output.")
@click.option("--ignore-case", is_flag=True, help="For exact_match, contains and regex.")
@click.option("--ignore-order", is_flag=True, help="For trajectory: the calls may be in any order.")
@click.option("--ignore-arguments", is_flag=True, help="For trajectory: compare only the names.")
@click.option("--judge-provider", help="[default: the run's]")
@click.option("--judge-model", help="[default: the run's]")
@click.option("--name", help="The experiment's name.")
@click.option("--repetitions", default=1, show_default=True, help="Runs for each example.")
@click.option("--concurrency", default=4, show_default=True, help="Calls at a time.")
@click.option("--detach", is_flag=True, help="Return at once. The server goes on.")
@click.option(
    "--resume", metavar="EXPERIMENT", help="Follow a run, doing what is missing or failed."
)
@click.option("--cancel", metavar="EXPERIMENT", help="Stop a run, keeping what is done.")
@remote
def run(
    client: Client, resume: str | None, cancel: str | None, detach: bool, as_json: bool, **plan: Any
) -> None:
    """Run a prompt over a dataset as an experiment.

    PROMPT is NAME, NAME@TAG or NAME@NUMBER. Without it, each example's own messages go to
    --model. The server calls the model, with its own keys. Ctrl+C cancels the run.

    \b
    Example:
      spanmill run triage@3 --dataset tickets --eval exact_match --eval judge
      spanmill run --dataset failures --provider openai --model gpt-6-luna --eval 'regex=^\\d+$'
    """
    if [plan["dataset"], resume, cancel].count(None) != 2:
        raise click.UsageError("Give one of --dataset, --resume and --cancel.")
    if plan["dataset"] is None:
        _refuse_changes(plan)
    if cancel is not None:
        _report(client, client.playground.cancel(cancel), as_json)
        return
    # In a thread, so that a Ctrl+C during the start still learns which run to cancel.
    with ThreadPoolExecutor(1) as pool:
        if resume is None:
            starting = pool.submit(_start, client, **plan)
        else:
            starting = pool.submit(client.playground.resume, resume)
        try:
            progress = starting.result()
            for remark in (announced := progress["notes"]):
                note(f"Note: {remark}")
            if not detach:
                progress = _follow(client, progress["id"])
        except KeyboardInterrupt:
            _report(client, client.playground.cancel(starting.result()["id"]), as_json)
            sys.exit(_INTERRUPTED)
    _report(client, progress, as_json)
    for remark in progress["notes"][len(announced) :]:
        note(f"Note: {remark}")
    if progress["state"] not in ("running", "completed"):
        fail(progress["error"] or f"The run is {progress['state']}.", SERVER_TROUBLE)


def _refuse_changes(plan: _Options) -> None:
    source = click.get_current_context().get_parameter_source
    if any(source(name) is click.core.ParameterSource.COMMANDLINE for name in plan):
        raise click.UsageError("A run keeps the prompt and options that it started with.")


def _start(
    client: Client,
    parameters: dict[str, str],
    evaluators: list[_Options],
    expected: str | None,
    ignore_case: bool,
    ignore_order: bool,
    ignore_arguments: bool,
    judge_provider: str | None,
    judge_model: str | None,
    **options: Any,
) -> DatasetRun:
    shared: _Options = {
        "field": expected,
        "ignore_case": ignore_case,
        "ignore_order": ignore_order,
        "ignore_arguments": ignore_arguments,
        "provider": judge_provider,
        "model": judge_model,
    }
    return client.playground.start(
        parameters={name: _json_or_text(text) for name, text in parameters.items()},
        evaluators=[Evaluator.model_construct(**each, **shared) for each in evaluators],
        **options,
    )


def _json_or_text(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return text


def _follow(client: Client, experiment: str) -> DatasetRun:
    with progress_bar() as show_bar:

        def show(progress: DatasetRun) -> None:
            failed = progress["failed_run_count"]
            done = progress["successful_run_count"] + failed
            total = done + progress["missing_run_count"]
            show_bar(done, total, f"{failed:,} failed")

        return client.playground.wait(experiment, show)


def _report(client: Client, progress: DatasetRun, as_json: bool) -> None:
    if as_json:
        print_json(progress)
        return
    failed, missing = progress["failed_run_count"], progress["missing_run_count"]
    say(
        f"{progress['label']} ({progress['id']}) is {progress['state']}: "
        f"{counted(progress['successful_run_count'], 'run')} answered, {failed:,} failed"
        + (f", {missing:,} to go." if missing else ".")
    )
    if scores := progress["scores"]:
        print_scores(scores)
    say(f"{client.url}/datasets/{progress['dataset_id']}/compare?experimentId={progress['id']}")
    if (first := progress["first_failure"]) and first not in (progress["error"] or ""):
        note(f"The first failure: {first}")
    if failed or progress["state"] != "completed":
        verb = "follow it" if progress["state"] == "running" else "do the rest"
        note(f"To {verb}: spanmill run --resume {progress['id']}")
