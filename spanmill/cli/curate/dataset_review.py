"""The `spanmill datasets` commands for review."""

from typing import Any, get_args

import click

from curation.contract.review import AgreementFigures, ReviewDecision
from spanmill.cli.curate.dataset_shared import (
    object_from,
    report,
    reviewer_option,
    search_option,
    split_option,
    write_options,
)
from spanmill.cli.output import counted, note, print_json, print_result, print_table, say
from spanmill.cli.remote import remote
from spanmill.client import Client

_SHOWN_DISAGREEMENTS = 20


@click.command()
@click.argument("dataset")
@click.argument("decision", type=click.Choice(get_args(ReviewDecision)))
@click.argument("examples", nargs=-1)
@click.option(
    "--output", multiple=True, metavar="KEY=TEXT", help="Also KEY:=JSON or a JSON object."
)
@click.option("--pending", is_flag=True, help="Decide on all the examples that need review.")
@split_option
@search_option
@click.option("--note", help="Say why, for the other reviewers.")
@click.option("--overrule", is_flag=True, help="Settle a disagreement, or replace a decision.")
@write_options
@remote
def review(
    client: Client,
    dataset: str,
    decision: ReviewDecision,
    examples: tuple[str, ...],
    output: tuple[str, ...],
    pending: bool,
    splits: tuple[str, ...],
    search: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Accept, correct, reject or reopen examples.

    \b
    accept   The observed output becomes the expected one.
    correct  --output becomes the expected output.
    reject   The example leaves the dataset, and does not come back.
    reopen   A removed example returns. Any other needs review again.

    \b
    Example:
      spanmill datasets show golden --review needs_review
      spanmill datasets review golden correct case-17 --output queue=billing
      spanmill datasets review golden reject --pending --search "rate limit"
    """
    if bool(examples) == pending or (examples and (splits or search)):
        raise click.UsageError(
            "Give either example ids, or --pending with any --split or --search."
        )
    options["output"] = object_from("--output", output, {}) if output else None
    if pending:
        change = client.datasets.review_pending(
            dataset, decision, splits=splits, search=search or "", **options
        )
    else:
        change = client.datasets.review(dataset, decision, *examples, **options)
    report(dataset, change, as_json)
    if awaiting := change["num_awaiting_second_opinion"]:
        note(f"Your opinion on {counted(awaiting, 'example')} is saved, and waits for a second.")
    if disputed := change["num_disputed"]:
        note(f"Two opinions differ on {counted(disputed, 'example')}. --overrule decides.")


@click.command("note")
@click.argument("dataset")
@click.argument("example")
@click.argument("text")
@reviewer_option
@remote
def add_note(
    client: Client, dataset: str, example: str, text: str, reviewer: str | None, as_json: bool
) -> None:
    """Leave a note on an example for its other reviewers.

    Example: spanmill datasets note golden case-17 "The policy changed in May"
    """
    client.datasets.add_note(dataset, example, text, reviewer)
    print_result({"note": text}, as_json, "Saved the note.")


@click.command("second-opinions")
@click.argument("dataset")
@click.argument("share", type=click.FloatRange(0, 1))
@remote
def second_opinions(client: Client, dataset: str, share: float, as_json: bool) -> None:
    """Send a share of the queue to two reviewers.

    Neither sees the other's opinion. If they differ, the example waits for `review --overrule`.

    Example: spanmill datasets second-opinions golden 0.2
    """
    found = client.datasets.set_second_opinions(dataset, share)
    print_result(found, as_json, f"{share:.0%} of the queue goes to two reviewers.")


@click.command()
@click.argument("dataset")
@remote
def agreement(client: Client, dataset: str, as_json: bool) -> None:
    """Show how often two reviewers agree, with Cohen's kappa.

    Example: spanmill datasets agreement golden
    """
    found = client.datasets.agreement(dataset)
    if as_json:
        print_json(found)
        return
    rows = [_figures(" and ".join(pair["reviewers"]), pair) for pair in found["pairs"]]
    if rows:
        rows += [_figures("All", found)] if len(rows) > 1 else []
        print_table(("Reviewers", "Examples", "Agreed", "Agreement", "Cohen's kappa"), rows)
    else:
        say("No example has had two opinions yet.")
    if not found["second_opinion_share"]:
        note("Second opinions are off. `spanmill datasets second-opinions` turns them on.")
    if waiting := found["awaiting_second_opinion"]:
        say(f"Waiting for a second opinion: {counted(waiting, 'example')}.")
    if disputed := found["disputed"]:
        say(f"Waiting for `review --overrule`: {counted(len(disputed), 'disagreement')}.")
        say("\n".join(f"  {example}" for example in disputed[:_SHOWN_DISAGREEMENTS]))


def _figures(who: str, of: AgreementFigures) -> tuple[str, int, int, str, str]:
    kappa = "undefined" if of["kappa"] is None else f"{of['kappa']:.2f}"
    return who, of["compared"], of["agreed"], f"{of['agreement']:.0%}", kappa


COMMANDS = [review, add_note, second_opinions, agreement]
