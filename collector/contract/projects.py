"""Projects."""

from pydantic import BaseModel
from typing_extensions import TypedDict


class ProjectChange(BaseModel):
    description: str | None = None


class NewProject(ProjectChange):
    name: str


class ProjectInfo(TypedDict):
    id: str
    name: str
    description: str | None
