"""Dividing examples by split or by a metadata key."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from collector.errors import InvalidInputError, nearest
from collector.model.paths import value_at
from curation.datasets.content import json_text
from curation.datasets.model import Example

MAX_GROUPS = 100


def grouped(examples: Iterable[Example], by: str) -> dict[str | None, list[int]]:
    """The example ids of each group, in order of name. An example is in each of its splits."""
    key = by.removeprefix("metadata.")
    if by != "split" and key == by:
        raise InvalidInputError(f"Group by 'split' or by 'metadata.KEY', not by {by!r}.")
    groups: dict[str | None, list[int]] = defaultdict(list)
    known: set[str] = set()
    for example in examples:
        names: Sequence[str | None] = example.splits or [None]
        if by != "split":
            known.update(metadata := example.metadata)
            value = value_at(metadata, key)
            names = [value if isinstance(value, str | None) else json_text(value)]
        for name in names:
            groups[name].append(example.id)
        if len(groups) > MAX_GROUPS:
            raise InvalidInputError(f"{by!r} gives more than {MAX_GROUPS} groups.")
    if by != "split" and list(groups) == [None]:
        hint = f" Did you mean 'metadata.{match}'?" if (match := nearest(key, known)) else ""
        raise InvalidInputError(f"No example has the metadata key {key!r}.{hint}")
    return dict(sorted(groups.items(), key=lambda group: (group[0] is None, group[0])))
