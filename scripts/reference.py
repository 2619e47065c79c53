"""Writes docs/reference.md from the commands and the settings: python scripts/reference.py"""

import ast
import inspect
import json
import re
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
_SHARED_OPTIONS = {"--url", "--json", "--help"}
_LONGEST_DEFAULT = 40
_RANGE = re.compile(r" ?\[[\d.<=]*x[<>][^];]*\]|; [\d.<=]*x[<>][^];]*")
_DEFAULT = re.compile(r" ?\[(default: .*|required)\]$")
_OPENING = """\
# Commands and settings

Look up a flag or a setting here, or run `spanmill COMMAND --help`, which adds an example. An option
is explained at the first command that has it, and only named after that. Commands that talk to a
server also take `--url` and `--json`. `python scripts/reference.py` generates this page.
"""
_SETTINGS = """\
## Settings

Set these in the [configuration file](../config/spanmill.toml) or as variables:
`limits.request_mib` is `SPANMILL_LIMITS__REQUEST_MIB`. Defaults are in parentheses.
"""


def commands(command: click.Command, path: str) -> Iterator[tuple[str, click.Command]]:
    """The command and all beneath it, each with the words that run it."""
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def reference() -> str:
    from spanmill.cli.main import SECTIONS, main
    from spanmill.server.settings import Settings

    lines, explained = [_OPENING], set()
    for title, names in SECTIONS.items():
        lines.append(f"## {title}\n")
        for name in names:
            top = main.get_command(click.Context(main), name)
            for path, command in commands(top, f"spanmill {name}"):
                if not isinstance(command, click.Group) or command.invoke_without_command:
                    lines += _command(path, command, explained)
        lines.append("")
    return "\n".join([*lines, _SETTINGS, *_settings(Settings, ""), ""])


def _command(path: str, command: click.Command, explained: set[str]) -> Iterator[str]:
    """An option that several commands share is explained at the first of them."""
    context = click.Context(command)
    arguments = [p.make_metavar(context) for p in command.params if isinstance(p, click.Argument)]
    summary = " ".join(inspect.cleandoc(command.help or "").partition("\n\n")[0].split())
    yield f"- **`{' '.join([path, *arguments])}`** {summary}"
    bare = []
    for option in command.params:
        record = option.get_help_record(context) if isinstance(option, click.Option) else None
        if record and _SHARED_OPTIONS.isdisjoint(option.opts):
            flags = re.sub(r" (INTEGER|FLOAT)( RANGE)?$", " N", record[0].removesuffix(" TEXT"))
            about = _RANGE.sub("", " ".join(record[1].split()))
            if about and (line := f"  - `{flags}` {about}") not in explained:
                # An `edit` command repeats the options of `create`, without their defaults.
                explained |= {line, _DEFAULT.sub("", line)}
                yield line
            else:
                bare.append(f"`{max(option.opts, key=len)}`")
    if bare:
        yield f"  - {', '.join(bare)}"


def _settings(model: type[BaseModel], prefix: str) -> Iterator[str]:
    about = _field_docstrings(model)
    for name, field in model.model_fields.items():
        kind = field.annotation
        tables = [each for each in (kind, *get_args(kind)) if _is_model(each)]
        # A list of tables declares rules and the like, whose fields are their command's options.
        if tables and get_origin(kind) is not list:
            step = f"{name}.NAME." if get_origin(kind) is dict else f"{name}."
            yield from _settings(tables[0], prefix + step)
            continue
        default = (
            " (required)"
            if field.is_required()
            else _shown(field.get_default(call_default_factory=True))
        )
        meaning = " ".join((field.description or about.get(name, "")).split())
        yield f"- **`{prefix}{name}`**{default} {meaning}".rstrip()


def _is_model(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)


def _shown(default: Any) -> str:
    value = to_jsonable_python(default.as_posix() if isinstance(default, Path) else default)
    if value in (None, [], {}):
        return ""
    text = json.dumps(value)
    return f" (`{text}`)" if len(text) <= _LONGEST_DEFAULT else " (built in)"


def _field_docstrings(model: type[BaseModel]) -> dict[str, str]:
    found = {}
    for base in reversed(model.__mro__):
        if _is_model(base) and not base.__module__.startswith("pydantic"):
            for field, after in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
                match field, after:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = text
    return found


if __name__ == "__main__":
    sys.path.insert(0, str(PAGE.parents[1]))
    PAGE.write_text(reference(), "utf-8", newline="\n")
