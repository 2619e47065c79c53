"""The `[signals]` part of the configuration."""

from pydantic import BaseModel

from curation.contract.signals import DeclaredSignal


class SignalSettings(BaseModel, extra="forbid"):
    custom: list[DeclaredSignal] = []
    """Your own signals, each with a `project`, a `name` and a filter in `where`."""
    disabled: dict[str, list[str]] = {}
    """By project, the signals that are turned off."""
