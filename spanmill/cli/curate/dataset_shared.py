"""What the `spanmill datasets` commands share: options, and how a change is reported."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import click
import msgspec

from curation.contract.datasets import DatasetChange, ReviewState
from spanmill.cli.output import counted, print_json, say

version_option = click.option(
    "--version", metavar="VERSION", help="A number, tag or id. [default: the latest]"
)
split_option = click.option(
    "--split",
    "splits",
    multiple=True,
    help="Only this split; repeat it for several. `reviewed` leaves out what needs review.",
)
search_option = click.option("--search", metavar="TEXT", help="Only examples that hold this text.")
review_option = click.option(
    "--review",
    type=click.Choice(get_args(ReviewState)),
    help="Only examples in this review state.",
)
reviewer_option = click.option(
    "--reviewer",
    metavar="NAME",
    envvar="SPANMILL_REVIEWER",
    help="Your name, on a server without keys. [default: SPANMILL_REVIEWER]",
)
_base_version_option = click.option(
    "--base-version", metavar="VERSION", help="Refuse if the examples have changed since this one."
)


def write_options(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that makes a version."""
    return reviewer_option(_base_version_option(command))


def object_from(option: str, values: Sequence[str], start: Mapping[str, Any]) -> dict[str, Any]:
    """`KEY=TEXT` sets one key, `KEY:=JSON` sets it to any value, and a JSON object replaces all."""
    built = dict(start)
    for value in values:
        key, equals, text = value.partition("=")
        try:
            if value.lstrip().startswith("{"):
                built = msgspec.json.decode(value, type=dict[str, Any])
            elif not (key and equals):
                raise click.BadParameter(
                    f"{value!r} is not KEY=TEXT, KEY:=JSON or a JSON object.", param_hint=option
                )
            elif key.endswith(":"):
                built[key[:-1]] = msgspec.json.decode(text)
            elif (option, key) == ("--output", "messages"):
                built[key] = [{"role": "assistant", "content": text}]
            else:
                built[key] = text
        except msgspec.DecodeError as error:
            raise click.BadParameter(f"{value!r}: {error}.", param_hint=option) from error
    return built


def changes_in_words(**counts: int) -> str:
    return ", ".join(
        f"{count:,} {what.replace('_', ' ')}" for what, count in counts.items() if count
    )


def report(dataset: str, change: DatasetChange, as_json: bool) -> None:
    if as_json:
        print_json(change)
        return
    changes = changes_in_words(
        added=change["num_created_examples"],
        updated=change["num_updated_examples"],
        removed=change["num_deleted_examples"],
        linked_to_spans=change["num_linked_spans"],
    )
    holds = counted(change["example_count"], "example")
    say(f"{changes or 'Nothing changed'}. {dataset} v{change['version_number']} has {holds}.")


def short_time(iso_time: str) -> str:
    return iso_time[:16].replace("T", " ")
