"""The `[playground]` part of the configuration."""

from pydantic import BaseModel


class PlaygroundSettings(BaseModel, extra="forbid"):
    pass
