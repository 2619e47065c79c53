"""An `[[alerts]]` entry of the configuration."""

import os
from typing import Self

from pydantic import SecretStr, ValidationError, model_validator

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
