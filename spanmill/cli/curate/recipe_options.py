"""The options that `promote` and `rules` share."""

from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource


def _pairs(_: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for value in values:
        key, equals, text = value.partition("=")
        if not (equals and key.strip() and text):
            raise click.BadParameter(f"{value!r} is not of the form {option.metavar}.")
        if key.strip() in pairs:
            raise click.BadParameter(f"{key.strip()!r} is given twice.")
        pairs[key.strip()] = text
    return pairs


def _shares(ctx: click.Context, option: click.Parameter, text: str | None) -> dict[str, float]:
    if not text:
        return {}
    if "=" not in text and "," not in text:
        return {text: 1}
    pairs = _pairs(ctx, option, tuple(text.split(",")))
    return {name: click.FLOAT(share, option, ctx) for name, share in pairs.items()}


def _mapping(name: str, about: str) -> Callable[[Any], Any]:
    return click.option(name, metavar="KEY=PATH", multiple=True, callback=_pairs, help=about)


_OPTIONS = (
    click.option("-p", "--project", help="Whose spans to take. [default: default]"),
    click.option("-w", "--where", metavar="FILTER", help="Which spans to take."),
    click.option("--root/--no-root", help="Take the root of each matching span's trace."),
    _mapping("--input", "A key of the input, in place of the default. Repeatable."),
    _mapping("--output", "A key of the expected output, in place of the default. Repeatable."),
    _mapping("--metadata", "A further key of the metadata. Repeatable."),
    click.option("--dedupe/--no-dedupe", help="Make one example of equal inputs. [default: yes]"),
    click.option(
        "--split",
        "splits",
        metavar="NAME=SHARE,...",
        callback=_shares,
        help="Assign splits by a hash of the input, such as train=0.8,test=0.2.",
    ),
    click.option(
        "--redact",
        type=click.Choice(["secrets", "pii", "none"]),
        help="What to mask. pii adds emails, phones, cards and IP addresses. [default: secrets]",
    ),
    click.option(
        "--pattern",
        "patterns",
        metavar="NAME=REGEX",
        multiple=True,
        callback=_pairs,
        help="Mask this too. Repeatable.",
    ),
    click.option(
        "--review",
        type=click.Choice(["auto", "all", "none"]),
        help="Which examples need review. [default: auto: those of failed or bad spans]",
    ),
    click.option("--seed", type=int, help="Picks the sample. [default: 0]"),
)


def recipe_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user typed. The server has the defaults."""
    source = click.get_current_context().get_parameter_source
    return {k: value for k, value in options.items() if source(k) is ParameterSource.COMMANDLINE}
