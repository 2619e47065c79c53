"""`spanmill promote`."""

from collections.abc import Mapping
from typing import Any

import click
import msgspec

from curation.contract.promotions import Promotion, PromotionResult
from spanmill.cli.output import counted, note, print_json, print_table, say
from spanmill.cli.remote import remote
from spanmill.cli.request_options import request_options
from spanmill.client import Client

_LISTED_GROUPS = 20
_NOT_ADDED = {
    "already_present": "already present",
    "duplicate": "duplicate (linked to one example)",
    "removed": "deleted or rejected earlier",
    "empty": "empty (no input)",
    "no_root": "with no root span yet",
    "sampled_out": "sampled out",
}


@click.command()
@request_options(Promotion, omit=["examine", "preview"])
@remote
def promote(client: Client, dataset: str, as_json: bool, **options: Any) -> None:
    """Turn matching spans into dataset examples.

    \b
      spanmill promote --project support --where "status_code == 'ERROR'" --dataset failures
      spanmill promote -p support -d triage --input ticket=input.value \\
          --output queue="annotations['correction'].label" --dry-run
    """
    result = client.promotions.run(dataset, **options)
    if as_json:
        print_json(result)
        return
    if result["dry_run"]:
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
    if groups := result["groups"][:_LISTED_GROUPS]:
        rows = ([group["sampled"], group["available"], group["name"]] for group in groups)
        print_table(("sampled", "of", "group"), rows)
        if len(result["groups"]) > len(groups):
            say("These are the largest groups. --json lists more.")
    if result["masked"]:
        kinds = ", ".join(f"{kind} {number:,}" for kind, number in result["masked_by_kind"].items())
        say(f"Masked {counted(result['masked'], 'value')}: {kinds}.")
    if result["needs_review"]:
        say(
            f"To review: {counted(result['needs_review'], 'example')}, with no expected output yet."
        )
    if result["unreviewed"]:
        say(f"Taken as expected with nobody looking: {counted(result['unreviewed'], 'output')}.")
    if result["updated"]:
        back = f" {result['sent_to_review']:,} went to review." * bool(result["sent_to_review"])
        say(f"Updated {counted(result['updated'], 'earlier example')} with news of spans.{back}")
    if result["dry_run"]:
        say("This was a dry run. Nothing was changed.")
    elif result["dataset_id"] is None:
        say(f"There was nothing to add, so the dataset {result['dataset']!r} was not created.")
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
