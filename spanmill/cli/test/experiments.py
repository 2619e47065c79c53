"""`spanmill experiments`."""

import itertools
from typing import Any

import click

from curation.contract.experiments import Experiment, RunDetail
from spanmill.cli.output import counted, note, one_line, print_json, print_result, print_table, say
from spanmill.cli.remote import remote
from spanmill.cli.test.comparison.report import mean_with_gaps, print_scores
from spanmill.client import Client

_experiment = click.argument("experiment")
_dataset = click.option("--dataset", help="Where to look for a name or a tag.")


@click.group()
def experiments() -> None:
    """List, show and tag experiments. Give one by its id, its name, a tag, or git:SHA.

    \b
    Examples:
      spanmill experiments list support-failures
      spanmill experiments tag prompt-v2 baseline
    """


@experiments.command("list")
@click.argument("dataset")
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@remote
def list_experiments(client: Client, dataset: str, limit: int, as_json: bool) -> None:
    """List a dataset's experiments with their mean scores, newest first.

    Example: spanmill experiments list support-failures
    """
    found = list(itertools.islice(client.experiments.list(dataset), limit + 1))
    if len(found) > limit:
        found.pop()
        note(f"These are the newest {limit:,}. Raise --limit for more.")
    if as_json:
        print_json(found)
    elif not found:
        note("The dataset has no experiments yet.")
    else:
        names = sorted({name for experiment in found for name in experiment["scores"]})
        rows = (
            [
                *(e["id"], e["label"], ",".join(e["tags"]), e["created_at"][:16], _progress(e)),
                *(
                    mean_with_gaps(e["scores"][name]) if name in e["scores"] else ""
                    for name in names
                ),
            ]
            for e in found
        )
        print_table(["Id", "Name", "Tags", "Created (UTC)", "Runs", *names], rows)


def _progress(experiment: Experiment) -> str:
    counts = {
        "done": experiment["successful_run_count"],
        "crashed": experiment["failed_run_count"],
        "missing": experiment["missing_run_count"],
    }
    return ", ".join(f"{count:,} {text}" for text, count in counts.items() if count) or "none"


@experiments.command()
@_experiment
@_dataset
@click.option("--runs", type=click.IntRange(0, 10**9), default=0, help="Also list this many runs.")
@remote
def show(client: Client, experiment: str, dataset: str | None, runs: int, as_json: bool) -> None:
    """Show an experiment's scores, and its runs if asked.

    Example: spanmill experiments show baseline --runs 20
    """
    found = client.experiments.get(experiment, dataset=dataset)
    listed = list(itertools.islice(client.experiments.runs(found["id"]), runs)) if runs else []
    if as_json:
        print_json({**found, "runs": listed})
        return
    facts = {
        "Experiment": f"{found['name']} ({found['id']})",
        "Description": found["description"],
        "Tags": ", ".join(found["tags"]),
        "Dataset": f"{found['dataset_id']} at version {found['dataset_version_id']}",
        "Splits": ", ".join(found["splits"]),
        "Metadata": found["metadata"],
        "Traces in": found["project_name"],
        "Runs": f"{_progress(found)} ({counted(found['repetitions'], 'repetition')})",
    }
    say("\n".join(f"{title:<12} {one_line(fact)}" for title, fact in facts.items() if fact) + "\n")
    if scores := found["scores"]:
        print_scores(scores)
    if listed:
        say("")
        print_table(["Example", "Repetition", "Output", "Results", "Trace"], map(_run_row, listed))


def _run_row(run: RunDetail) -> list[Any]:
    results = {e["name"]: e["error"] or e["label"] or e["score"] for e in run["evaluations"]}
    place = run["dataset_example_id"], run["repetition_number"]
    return [*place, run["error"] or run["output"], results, run["trace_id"]]


@experiments.command()
@_experiment
@click.argument("tag", default="baseline")
@_dataset
@click.option("--remove", is_flag=True, help="Take the tag off instead.")
@remote
def tag(
    client: Client, experiment: str, tag: str, dataset: str | None, remove: bool, as_json: bool
) -> None:
    """Move a tag to this experiment from any other on its dataset. TAG defaults to baseline.

    Example: spanmill experiments tag prompt-v2
    """
    change = client.experiments.untag if remove else client.experiments.tag
    changed = change(experiment, tag, dataset=dataset)
    print_result(
        changed, as_json, f"{changed['name']} is {'no longer' if remove else 'now'} tagged {tag}."
    )


@experiments.command()
@click.argument("dataset")
@click.argument("name")
@click.option("--lower-is-better", is_flag=True, help="As for an error rate or a cost.")
@click.option("--pass-label", multiple=True, help="Score this label as 1, and the others as 0.")
@remote
def evaluator(
    client: Client,
    dataset: str,
    name: str,
    lower_is_better: bool,
    pass_label: tuple[str, ...],
    as_json: bool,
) -> None:
    """Say how to read an evaluator on a dataset. With no option, a higher score is better.

    Example: spanmill experiments evaluator support-failures toxicity --lower-is-better
    """
    marked = client.experiments.mark_evaluator(
        dataset, name, lower_is_better=lower_is_better, pass_labels=pass_label
    )
    if as_json:
        print_json(marked)
    elif pass_label:
        say(f"{name} now passes with: {', '.join(pass_label)}.")
    else:
        say(f"A {'lower' if lower_is_better else 'higher'} score is now better for {name}.")


@experiments.command()
@_experiment
@_dataset
@click.option("--with-traces", is_flag=True, help="Also delete the project of its task spans.")
@click.confirmation_option(prompt="Delete the experiment with its runs and scores?")
@remote
def delete(
    client: Client, experiment: str, dataset: str | None, with_traces: bool, as_json: bool
) -> None:
    """Delete an experiment with its runs and scores.

    Example: spanmill experiments delete prompt-v1 --yes
    """
    found = client.experiments.get(experiment, dataset=dataset)
    client.experiments.delete(found["id"], delete_project=with_traces)
    print_result(found, as_json, f"Deleted {found['name']}.")
