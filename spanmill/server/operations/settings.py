"""The `[retention]` settings."""

import re
from collections.abc import Collection
from typing import Annotated

from pydantic import BaseModel, Field

from collector.errors import nearest


class Keep(BaseModel, extra="forbid"):
    """The retention limits of one project. Without a limit, everything is kept."""

    max_days: Annotated[float, Field(gt=0, le=36_500)] | None = None
    """A trace goes when its newest span is older."""
    max_mib: Annotated[float, Field(gt=0, le=2**40)] | None = None
    """Of spans as sent. Past this, the traces that arrived first go."""


class RetentionSettings(Keep):
    """The `[retention]` settings. The top-level limits hold for each project that is not listed."""

    projects: dict[str, Keep] = Field(default_factory=dict)
    every_seconds: Annotated[float, Field(ge=0.1, le=86_400)] = 60
    """The pause between sweeps."""

    def of(self, project: str, existing: Collection[str]) -> Keep:
        """The limits for one of the `existing` projects.

        A project that a mistyped entry may have meant keeps whatever either set of limits would.
        """
        if project in self.projects:
            return self.projects[project]
        meant = [name for name, near in self.near_misses(existing).items() if project in near]
        keeps = [self, *(self.projects[name] for name in meant)]
        days, mib = [keep.max_days or 0 for keep in keeps], [keep.max_mib or 0 for keep in keeps]
        return Keep(
            max_days=max(days) if all(days) else None, max_mib=max(mib) if all(mib) else None
        )

    def near_misses(self, existing: Collection[str]) -> dict[str, list[str]]:
        """For each entry that names no project, the unlisted projects that it may have meant."""
        unlisted = [name for name in existing if name not in self.projects]
        found = {}
        for entry in self.projects.keys() - existing:
            alike = [name for name in unlisted if _letters(name) == _letters(entry)]
            if close := alike or list(filter(None, [nearest(entry, unlisted, cutoff=0.65)])):
                found[entry] = close
        return found

    @property
    def is_on(self) -> bool:
        return any(keep.max_days or keep.max_mib for keep in (self, *self.projects.values()))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
