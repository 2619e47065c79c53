"""Query parameters: reading a class of them, and refusing those that a route does not read."""

import inspect
from collections.abc import Awaitable, Callable, Iterator

from fastapi.dependencies.models import Dependant
from pydantic import BaseModel
from starlette.requests import Request

from collector.contract.base import T
from collector.errors import InvalidInputError, nearest


async def refuse_unknown_parameters(request: Request) -> None:
    """A dependency of every REST route. To ignore a parameter would give a wrong answer."""
    if not request.scope["query_string"]:
        return
    known = set(_names(request.scope["route"].dependant))
    for name in request.query_params.keys() - known:
        match = nearest(name, known)
        hint = (
            f"Did you mean `{match}`?"
            if match
            else f"It takes: {', '.join(sorted(known)) or 'none'}."
        )
        raise InvalidInputError(f"This route has no parameter {name[:80]!r}. {hint}")


def on_event_loop(parameters: Callable[..., T]) -> Callable[..., Awaitable[T]]:
    """A class of parameters as a dependency. FastAPI would take a thread just to build it."""

    async def build(**given: object) -> T:
        return parameters(**given)

    build.__signature__ = inspect.signature(parameters)  # type: ignore[attr-defined]
    return build


def _names(dependant: Dependant) -> Iterator[str]:
    for parameter in dependant.query_params:
        model = parameter.field_info.annotation
        if isinstance(model, type) and issubclass(model, BaseModel):
            yield from (field.alias or name for name, field in model.model_fields.items())
        else:
            yield parameter.alias
    for inner in dependant.dependencies:
        yield from _names(inner)
