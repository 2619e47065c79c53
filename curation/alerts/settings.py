"""The `[alerts]` part of the configuration."""

import os
from typing import Annotated, Self

from pydantic import BaseModel, Field, SecretStr, ValidationError, model_validator

from curation.contract.alerts import AlertDefinition, MessageFormat, Webhook


class DeclaredAlert(AlertDefinition, hide_input_in_errors=True):
    webhook: SecretStr | None = None
    webhook_env: str | None = None
    """The environment variable that holds the address, which keeps it out of the file."""
    format: MessageFormat | None = None

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if (self.webhook is None) == (self.webhook_env is None):
            raise ValueError("Give either `webhook` or `webhook_env`.")
        try:
            self.destination()
        except ValidationError:
            place = f"The variable {self.webhook_env}" if self.webhook_env else "`webhook`"
            raise ValueError(f"{place} must hold an https:// or http:// address.") from None
        return self

    def destination(self) -> Webhook:
        given = self.webhook and self.webhook.get_secret_value()
        return Webhook(
            webhook=given or os.environ.get(self.webhook_env or "", ""), format=self.format
        )


class AlertSettings(BaseModel, extra="forbid"):
    public_url: Annotated[str, Field(pattern=r"^https?://[^\s<>|]+$")] | None = None
    """Where people open this server, for the links in messages."""
    retry_seconds: float = Field(default=2, ge=0.01, le=3600)
    """The wait after a delivery's first failure. It doubles each time, up to an hour."""
    declared: list[DeclaredAlert] = []
    """Alerts, with the options of `spanmill alerts create`."""
