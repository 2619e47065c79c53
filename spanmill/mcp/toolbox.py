"""What every group of tools shares: schemas from the contract, JSON replies and short texts."""

import functools
import inspect
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from collector.model.json_text import as_text
from curation.masking.redaction import Redactor, built_in_detectors
from spanmill.client import SpanmillError

Tool = Callable[..., Any]

_PLACEHOLDER_KEY = secrets.token_bytes(32)


@dataclass(frozen=True)
class Toolbox:
    """Offers a function as a tool, with its name, docstring and parameters."""

    server: MCPServer
    read_only: bool

    def reads(self, tool: Tool) -> None:
        self._offer(tool, read_only=True)

    def writes(self, tool: Tool) -> None:
        if not self.read_only:
            self._offer(tool, read_only=False)

    def _offer(self, tool: Tool, read_only: bool) -> None:
        @functools.wraps(tool)
        def call(**arguments: Any) -> str:
            try:
                return as_text(tool(**arguments))
            except SpanmillError as error:
                # The agent gets the server's message, so that it can correct its call.
                raise ToolError(str(error)) from error

        hints = ToolAnnotations(
            read_only_hint=read_only,
            destructive_hint=False,
            idempotent_hint=True,
            open_world_hint=False,
        )
        self.server.tool(annotations=hints, structured_output=False)(call)


def options_from(request: type[BaseModel], omit: Collection[str] = ()) -> Callable[[Tool], Tool]:
    """Gives a tool's `**options` the fields of a request, with their limits and descriptions.

    A parameter that the tool declares itself replaces the field of that name. An option that is
    left at its default is not passed on.
    """

    def decorate(tool: Tool) -> Tool:
        *own, _options = inspect.signature(tool).parameters.values()
        skipped = {*omit, *(parameter.name for parameter in own)}
        fields = {name: f for name, f in request.model_fields.items() if name not in skipped}
        keyword, required = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.empty
        added = [
            inspect.Parameter(
                name,
                keyword,
                default=required if f.is_required() else f.get_default(call_default_factory=True),
                annotation=Annotated[f.annotation, f],
            )
            for name, f in fields.items()
        ]
        defaults = {parameter.name: parameter.default for parameter in added}

        @functools.wraps(tool)
        def call(**arguments: Any) -> Any:
            given = {k: v for k, v in arguments.items() if v != defaults.get(k, required)}
            return tool(**to_jsonable_python(given))

        call.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return call

    return decorate


def shortened(value: Any, characters: int) -> Any:
    """Span content as an agent gets it. Its context is small, and goes to a model's provider.

    So secrets are masked, and then long texts and vectors are cut.
    """
    masked, _ = Redactor(_PLACEHOLDER_KEY, built_in_detectors("secrets"), ()).mask(value)
    return _cut(masked, characters)


def _cut(value: Any, characters: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item, characters) for key, item in value.items()}
    if isinstance(value, list):
        is_vector = len(value) > 32 and isinstance(value[0], float)
        return f"[{len(value)} numbers]" if is_vector else [_cut(v, characters) for v in value]
    if isinstance(value, str) and len(value) > characters:
        return f"{value[:characters]}… [{len(value) - characters} more characters]"
    return value
