"""The configuration of model providers."""

from pydantic import BaseModel, Field, SecretStr, field_validator

from curation.contract.playground import ProviderApi


class ProviderSettings(BaseModel, extra="forbid", hide_input_in_errors=True):
    api: ProviderApi | None = None
    """By default `anthropic` for the provider of that name, and `openai` for any other."""
    responses: bool | None = None
    """Call OpenAI's Responses API, not Chat Completions. By default, only at OpenAI's address."""
    base_url: SecretStr | None = None
    """By default the API's own. A provider with another address needs no key."""
    api_key: SecretStr | None = None
    """The key."""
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


class ModelSettings(BaseModel, extra="forbid"):
    providers: dict[str, ProviderSettings] = {}
    """By name. `openai` and `anthropic` always exist."""
    timeout_seconds: float = Field(default=600, gt=0)
    """For one call, with its retries."""
    max_retries: int = Field(default=4, ge=0)
    """After a rate limit, a server error or a failed connection."""
