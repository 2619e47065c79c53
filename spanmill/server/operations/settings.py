"""The `[retention]` settings."""

from typing import Annotated

from pydantic import BaseModel, Field


class Keep(BaseModel, extra="forbid"):
    """How much of one project to keep. Without a limit, everything."""

    max_days: Annotated[float, Field(gt=0, le=36_500)] | None = None
    max_mib: Annotated[float, Field(gt=0, le=2**40)] | None = None


class RetentionSettings(Keep):
    """Its own limits hold for each project that is not listed."""

    projects: dict[str, Keep] = Field(default_factory=dict)
    every_seconds: Annotated[float, Field(ge=0.1, le=86_400)] = 60

    def of(self, project: str) -> Keep:
        return self.projects.get(project, self)

    @property
    def is_on(self) -> bool:
        return any(keep.max_days or keep.max_mib for keep in (self, *self.projects.values()))
