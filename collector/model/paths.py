"""Finds the value at a dotted path, in the order of precedence that SQL and Python both follow.

A dot can be part of a key or a step into a value, and a value can be JSON text. So `a.b.c` is
looked for under the key `a.b.c`, then inside `a.b`, then inside `a`.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from collector.model.json_text import parsed

Path = tuple[str | int, ...]

_INDEX = re.compile(r"0|-?[1-9][0-9]{0,17}")


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def key_sequences(path: Path) -> list[tuple[str, ...]]:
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


def value_at(record: Mapping[str, Any], path: Path | str) -> Any:
    """The value at a path such as `messages.-1.content`, or None if there is none.

    If the path only begins some keys, their values come as a flat mapping.
    """
    path = (path,) if isinstance(path, str) else path
    for key, rest in places(path):
        if (held := record.get(key)) is not None:
            held = parsed(held) if rest else held
            for keys in key_sequences(rest):
                if (found := _descend(held, keys)) is not None:
                    return found
    prefix = f"{dotted(path)}." if path else ""
    return {k.removeprefix(prefix): v for k, v in record.items() if k.startswith(prefix)} or None


def _descend(held: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        held = parsed(held)
        if isinstance(held, dict):
            held = held.get(key)
        elif (
            isinstance(held, list) and _INDEX.fullmatch(key) and -len(held) <= int(key) < len(held)
        ):
            held = held[int(key)]
        else:
            return None
    return held
