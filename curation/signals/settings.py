"""The `[signals]` part of the configuration."""

from pydantic import BaseModel, Field

from curation.contract.signals import DeclaredSignal


class SignalSettings(BaseModel, extra="forbid"):
    custom: list[DeclaredSignal] = Field(default=[], description="Signals that are named filters.")
    disabled: dict[str, list[str]] = Field(
        default={}, description="By project, the signals that are turned off."
    )
