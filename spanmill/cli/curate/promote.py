"""`spanmill promote`."""

from collections.abc import Mapping
from typing import Any

import click
import msgspec

from spanmill.cli.curate.recipe_options import given, recipe_options
from spanmill.cli.output import counted, note, print_json, say
from spanmill.cli.remote import remote
from spanmill.client import Client
from spanmill.client.promotions import PromotionResult

_NOT_ADDED = {
    "already_present": "already present",
    "duplicate": "duplicate (linked to one example)",
    "removed": "deleted or rejected earlier",
    "empty": "empty (no input)",
    "no_root": "with no root span yet",
    "sampled_out": "sampled out",
}


@click.command()
@click.option("-d", "--dataset", required=True, help="Its name. It is created if need be.")
@recipe_options
@click.option("--span", "span_ids", metavar="ID", multiple=True, help="Only this span. Repeatable.")
@click.option("--sample", type=click.IntRange(1), metavar="N", help="At most N varied examples.")
@click.option("--sample-by", metavar="PATH", help="Spread over this. [default: failure signature]")
@click.option("-m", "--description", help="What the new version is about.")
@click.option("-n", "--dry-run", is_flag=True, help="Show examples and counts; change nothing.")
@remote
def promote(client: Client, dataset: str, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Turn matching spans into dataset examples.

    \b
      spanmill promote --project support --where "status_code == 'ERROR'" --dataset failures
      spanmill promote -p support -d triage --input ticket=input.value \\
          --output queue="annotations['correction'].label" --dry-run
    """
    send = client.promotions.preview if dry_run else client.promotions.run
    result = send(dataset, **given(options))
    if as_json:
        print_json(result)
        return
    if dry_run:
        for example in result["examples"][:3]:
            _print_example(example)
    print_promotion(result)


def print_promotion(result: PromotionResult) -> None:
    counts: Mapping[str, Any] = result
    width = len(f"{result['matched']:,}")
    say(f"{counted(result['matched'], 'span')} matched")
    say(f"  {result['added']:>{width},} {'to add' if result['dry_run'] else 'added'}")
    for name, about in _NOT_ADDED.items():
        if counts[name]:
            say(f"  {counts[name]:>{width},} {about}")
    if result["masked"]:
        kinds = ", ".join(f"{kind} {number:,}" for kind, number in result["masked_by_kind"].items())
        say(f"Masked {counted(result['masked'], 'value')}: {kinds}.")
    if result["needs_review"]:
        say(
            f"To review: {counted(result['needs_review'], 'example')}, with no expected output yet."
        )
    if result["dry_run"]:
        say("This was a dry run. Nothing was changed.")
    else:
        size = counted(result["example_count"], "example")
        say(f"Dataset {result['dataset']!r} is at version {result['version_number']}, with {size}.")
    for warning in result["warnings"]:
        note(f"Warning: {warning}")


def _print_example(example: Mapping[str, Any]) -> None:
    marks = ", ".join(filter(None, [*example["splits"], example["review"]]))
    say(f"{example['id']} ({marks})" if marks else example["id"])
    for part in ("input", "output", "metadata"):
        say(f"  {part:<9}{_abridged(example[part])}")
    say("")


def _abridged(value: Any) -> str:
    """With each long text cut short, so that the whole structure shows."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_abridged(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        more = [f"… {len(value) - 8:,} more"] if len(value) > 8 else []
        return "[" + ", ".join([*map(_abridged, value[:8]), *more]) + "]"
    if isinstance(value, str):
        return repr(value if len(value) <= 100 else f"{value[:99]}…")
    return msgspec.json.encode(value).decode()
