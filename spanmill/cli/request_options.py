"""Makes a command's options from the fields of a request, so that neither is declared twice."""

import functools
from collections.abc import Callable, Collection, Iterator
from typing import Any

import click
from click.core import ParameterSource
from pydantic import BaseModel

from collector.contract.options import Option, options_in

Command = Callable[..., None]


def request_options(
    request: type[BaseModel], omit: Collection[str] = (), all_optional: bool = False
) -> Callable[[Command], Command]:
    """The command gets, by field name, only the options that were typed. The server has defaults.

    `all_optional` is for a command that changes some fields and keeps the rest.
    """
    options = list(options_in(request, omit))

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            source = click.get_current_context().get_parameter_source
            for option in options:
                if source(option.name) is not ParameterSource.COMMANDLINE:
                    del values[option.name]
                if option.type is bool and values.pop(f"no_{option.name}", False):
                    values[option.name] = False
            command(**values)

        for option in reversed(options):
            for declare in _declarations(option, all_optional):
                run = declare(run)
        return run

    return decorate


def _declarations(option: Option, all_optional: bool) -> Iterator[Callable[[Any], Any]]:
    flags, about = option.flags, option.help.replace("`", "")
    negation = f"--no-{flags[-1].removeprefix('--')}"
    settings: dict[str, Any] = {"metavar": option.shown.form or None, "type": option.type}
    default = option.default
    if option.type is bool and option.choices:
        yield click.option(negation, f"no_{option.name}", is_flag=True, help="Turn that off.")
        settings |= {"is_flag": False, "flag_value": option.choices[0]}
        default = default and option.choices[0]
    elif option.type is bool:
        has_negation = all_optional or default or not option.shown.flags
        flags = [*flags[:-1], f"{flags[-1]}/{negation}"] if has_negation else flags
        settings, default = {"is_flag": True}, default and "yes"
    if option.choices:
        settings["type"] = click.Choice(option.choices)
    if option.container is dict and option.type is not str:
        settings |= {"type": str, "callback": _shares}
    elif option.container:
        settings |= {"multiple": True, "callback": _pairs if option.container is dict else None}
        about += " Repeatable."
    elif option.type is int:
        settings["metavar"] = settings["metavar"] or "N"
    if default and not all_optional:
        about += f" [default: {default}]"
    required = option.required and not all_optional
    yield click.option(*flags, option.name, required=required, help=about, **settings)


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
    """Names with numbers, as in `train=0.8,test=0.2`. A name on its own takes all."""
    if not text:
        return {}
    if "=" not in text and "," not in text:
        return {text: 1}
    pairs = _pairs(ctx, option, tuple(text.split(",")))
    return {name: click.FLOAT(share, option, ctx) for name, share in pairs.items()}
