"""The `[follow]` part of the configuration."""

from pydantic import BaseModel, Field


class FollowSettings(BaseModel, extra="forbid"):
    interval_seconds: float = Field(default=0.5, ge=0.01, le=3600)
    """How often signals, judges and alerts look for traces that changed."""
    quiet_seconds: float = Field(default=3, ge=0)
    """A trace that has its root is complete once it has been unchanged for this long."""
    root_wait_seconds: float = Field(default=60, ge=0)
    """A trace without a root is complete once it has been unchanged for this long."""
