"""The names that a project's spans use, kept at ingest so that no query has to scan for them."""

from dataclasses import dataclass

from collector.model.paths import dotted, places
from collector.query.language.tree import Attribute


@dataclass(frozen=True, eq=False)
class Catalog:
    """A store hands out the same object until a name is added, so it can serve as a cache key."""

    attribute_keys: frozenset[str] = frozenset()
    """Flat keys, sent or derived. Paths inside JSON values are not listed."""
    resource_keys: frozenset[str] = frozenset()
    event_keys: frozenset[str] = frozenset()
    models: frozenset[str] = frozenset()
    """As values of the column `price_key`."""
    annotation_names: frozenset[str] = frozenset()
    """Of every target, and of those that wait for their project."""


def has_attribute(keys: frozenset[str], attribute: Attribute) -> bool:
    """Whether one of the keys leads to the attribute, or continues its path."""
    below = f"{dotted(attribute.path)}." if attribute.path else ""
    leads_there = any(key in keys for key, _ in places(attribute.path))
    return leads_there or any(key.startswith(below) for key in keys)
