"""The `[follow]` part of the configuration."""

from pydantic import BaseModel, Field


class FollowSettings(BaseModel, extra="forbid"):
    interval_seconds: float = Field(
        default=0.5, ge=0.01, le=3600, description="How often to look for changed traces."
    )
    quiet_seconds: float = Field(
        default=3, ge=0, description="A trace with its root is complete once unchanged this long."
    )
    root_wait_seconds: float = Field(
        default=60, ge=0, description="A trace without a root is complete once unchanged this long."
    )
