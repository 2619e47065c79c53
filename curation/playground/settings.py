"""The `[playground]` part of the configuration."""

from typing import Literal

from pydantic import BaseModel, Field, SecretStr, field_validator

Api = Literal["openai", "anthropic"]


class ProviderSettings(BaseModel, extra="forbid", hide_input_in_errors=True):
    api: Api | None = None
    """By default `anthropic` for the provider of that name, and `openai` for any other."""
    base_url: SecretStr | None = None
    api_key: SecretStr | None = None
    api_key_env: str | None = None
    """The environment variable that holds the key."""
    models: list[str] = []
    """Suggestions for people. Any model may be asked for."""
    extra_parameters: list[str] = []
    """Further request fields that this provider may be sent."""

    @field_validator("base_url")
    @classmethod
    def _check_scheme(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("must start with http:// or https://")
        return url


class PlaygroundSettings(BaseModel, extra="forbid"):
    providers: dict[str, ProviderSettings] = {}
    project: str = Field(default="playground", min_length=1)
    """Where the spans of replays go."""
    timeout_seconds: float = Field(default=600, gt=0)
    """For one call, with its retries."""
    max_retries: int = Field(default=4, ge=0)
