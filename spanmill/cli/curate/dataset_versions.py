"""The `spanmill datasets` commands for versions."""

from typing import Any

import click
import msgspec

from curation.contract.datasets import DatasetVersion, VersionDiff
from spanmill.cli.curate.dataset_shared import (
    changes_in_words,
    report,
    short_time,
    version_option,
    write_options,
)
from spanmill.cli.output import note, one_line, print_json, print_result, print_table, say
from spanmill.cli.remote import remote
from spanmill.client import Client

_SHOWN_DIFFERENCES = 50


@click.command()
@click.argument("dataset")
@click.option("--example", help="Only the versions that changed this example.")
@remote
def versions(client: Client, dataset: str, example: str | None, as_json: bool) -> None:
    """List a dataset's versions, newest first.

    Example: spanmill datasets versions golden
    """
    found = list(client.datasets.versions(dataset, example))
    if as_json:
        print_json(found)
        return
    rows = [
        (
            f"v{version['number']}",
            short_time(version["created_at"]),
            version["example_count"],
            changes_in_words(**_counts(version), linked=version["linked"]),
            version["author"] or "",
            ", ".join(version["tags"]),
            version["description"],
        )
        for version in found
    ]
    print_table(("Version", "Made (UTC)", "Examples", "Changes", "By", "Tags", "Description"), rows)


@click.command()
@click.argument("dataset")
@click.argument("name", metavar="TAG")
@version_option
@click.option("--remove", is_flag=True, help="Take the tag off instead.")
@remote
def tag(
    client: Client, dataset: str, name: str, version: str | None, remove: bool, as_json: bool
) -> None:
    """Name a version. A tag that is in use moves.

    Example: spanmill datasets tag golden release-4 --version 12
    """
    if remove:
        client.datasets.untag(dataset, name)
        print_result({"deleted": name}, as_json, f"Removed the tag {name}.")
    else:
        tagged = client.datasets.tag(dataset, name, version)
        print_result(tagged, as_json, f"{name} is {dataset} v{tagged['number']}.")


@click.command()
@click.argument("dataset")
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option(
    "--limit",
    type=click.IntRange(1),
    help=f"At most this many examples. [default: {_SHOWN_DIFFERENCES}; with --json, all]",
)
@remote
def diff(
    client: Client, dataset: str, old: str | None, new: str | None, limit: int | None, as_json: bool
) -> None:
    """Compare two versions, by default the last two.

    Example: spanmill datasets diff golden release-4 latest
    """
    found = client.datasets.diff(
        dataset, old, new, limit or (None if as_json else _SHOWN_DIFFERENCES)
    )
    if as_json:
        print_json(found)
        return
    counts = _counts(found)
    since = f"v{found['old']['number']} to " if found["old"] else ""
    say(f"{since}v{found['new']['number']}: {changes_in_words(**counts) or 'no example differs'}.")
    for difference in found["examples"]:
        _print_difference(difference["before"], difference["after"], difference["fields"])
    if (shown := len(found["examples"])) < sum(counts.values()):
        note(f"These are the first {shown:,}. --limit shows more.")


def _counts(of: DatasetVersion | VersionDiff) -> dict[str, int]:
    return {"added": of["added"], "updated": of["updated"], "removed": of["removed"]}


def _print_difference(before: Any, after: Any, fields: list[str]) -> None:
    if not (before and after):
        example = before or after
        say(f"{'-' if before else '+'} {example['id']}  {one_line(example['input'])}")
        return
    say(f"~ {after['id']}")
    for field in fields:
        for path, old, new in _changed_values(field, before[field], after[field]):
            say(f"    {path}: {old} -> {new}")


def _changed_values(path: str, old: Any, new: Any) -> list[tuple[str, str, str]]:
    """Goes down to the values that differ, since a long input would be cut before the change."""
    if repr(old) == repr(new):
        return []
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [(path, _shown(old), _shown(new))]
    return [
        change
        for key in old | new
        for change in _changed_values(f"{path}.{key}", old.get(key, ...), new.get(key, ...))
    ]


def _shown(value: Any) -> str:
    return "(absent)" if value is ... else one_line(msgspec.json.encode(value).decode())


@click.command()
@click.argument("dataset")
@click.argument("version")
@click.argument("examples", nargs=-1)
@write_options
@remote
def restore(
    client: Client,
    dataset: str,
    version: str,
    examples: tuple[str, ...],
    as_json: bool,
    **write: Any,
) -> None:
    """Make the dataset, or some examples, as in an older version.

    This makes a new version, so nothing is lost.

    Example: spanmill datasets restore golden release-4
    """
    report(dataset, client.datasets.restore(dataset, version, examples or None, **write), as_json)


@click.command()
@click.argument("dataset")
@click.argument("version", required=False)
@write_options
@remote
def undo(client: Client, dataset: str, version: str | None, as_json: bool, **write: Any) -> None:
    """Take back what one version did, by default the latest.

    What later versions did to other examples stays.

    Example: spanmill datasets undo golden v12
    """
    report(dataset, client.datasets.undo(dataset, version, **write), as_json)


COMMANDS = [versions, tag, diff, restore, undo]
