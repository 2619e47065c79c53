"""Where an attribute path can lead, in the order of precedence that SQL and Python both follow."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from collector.model.values import Value
from collector.query.language.tree import Path


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def spellings(path: Path) -> list[tuple[str, ...]]:
    """The keys that a path may have inside JSON: as written, split at each dot, or as one key."""
    if not path:
        return [()]
    whole = dotted(path)
    return list(dict.fromkeys([tuple(map(str, path)), tuple(whole.split(".")), (whole,)]))


def places(path: Path) -> Iterator[tuple[str, Path]]:
    """Each flat key that could hold the value, longest first, with the path that is left over."""
    for index in reversed(range(len(path))):
        parts = str(path[index]).split(".")
        for cut in range(len(parts), 0, -1):
            tail = (".".join(parts[cut:]),) if cut < len(parts) else ()
            yield dotted((*path[:index], *parts[:cut])), (*tail, *path[index + 1 :])


def value_at(attributes: Mapping[str, Value], path: Path) -> Value:
    """What a filter finds at `path`, with its type. Keys below the path come as a flat mapping."""
    for key, rest in places(path):
        if (held := attributes.get(key)) is not None:
            for keys in spellings(rest):
                found: Value = _descend(held, keys)
                if found is not None:
                    return found
    prefix = f"{dotted(path)}." if path else ""
    below = {k.removeprefix(prefix): v for k, v in attributes.items() if k.startswith(prefix)}
    return below or None


def _descend(held: Any, keys: tuple[str, ...]) -> Any:
    if keys and isinstance(held, str):
        try:
            held = msgspec.json.decode(held)
        except (msgspec.DecodeError, RecursionError):
            return None
    for key in keys:
        if isinstance(held, list):
            held = {str(index): item for index, item in enumerate(held)}
        held = held.get(key) if isinstance(held, dict) else None
    return held
