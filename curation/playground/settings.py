"""The `[playground]` part of the configuration. Judges use its providers too."""

from pydantic import Field

from curation.models.settings import ModelSettings


class PlaygroundSettings(ModelSettings):
    project: str = Field(default="playground", min_length=1)
    """Where the spans of replays go."""
