"""Where models are. Keys and addresses come from the configuration, and stay on the server."""

import importlib.util
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from collector.errors import InvalidInputError
from curation.contract.playground import ProviderApi, ProviderInfo
from curation.models.settings import ModelSettings, ProviderSettings

OFFICIAL_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
# Shorter keys are placeholders such as "ollama", and hiding them would garble messages.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Provider:
    name: str
    api: ProviderApi
    settings: ProviderSettings = field(repr=False)
    base_url: str = field(repr=False)
    key: str | None = field(repr=False)
    key_variable: str | None
    bearer_token: str | None = field(repr=False)

    @property
    def is_standard(self) -> bool:
        """Only `openai` and `anthropic` read their SDK's environment variables."""
        return self.name == self.api

    @property
    def is_official(self) -> bool:
        """Regional addresses, such as eu.api.openai.com, count too."""
        own = re.escape(OFFICIAL_URLS[self.api].removeprefix("https://"))
        return bool(re.fullmatch(rf"https://(\w+\.)?{own}/*", self.base_url))

    @property
    def uses_responses(self) -> bool:
        asked = self.settings.responses
        return self.api == "openai" and (self.is_official if asked is None else asked)

    def info(self) -> ProviderInfo:
        models = self.settings.models
        return ProviderInfo(name=self.name, api=self.api, models=models, problem=self.problem())

    def problem(self) -> str | None:
        if importlib.util.find_spec(self.api) is None:
            return (
                f"The server lacks the {self.api} package. "
                "Run `pip install 'spanmill[playground]'` there."
            )
        needs_key = self.is_official or self.settings.api_key_env
        if needs_key and not (self.key or self.bearer_token):
            variable = f"{self.key_variable} in its environment, or " if self.key_variable else ""
            return (
                f"The server has no key for {self.name}. Set {variable}api_key under "
                f"[playground.providers.{self.name}] in its configuration, and restart it."
            )
        return None

    def without_secrets(self, text: str) -> str:
        """Gateways echo keys and addresses in their errors."""
        url = urlsplit(self.base_url)
        keys = [k for k in (self.key, self.bearer_token) if k and len(k) >= _SHORTEST_SECRET]
        path = url.path.rstrip("/").removesuffix("/v1")
        address = (self.base_url.rstrip("/"), url.netloc, url.hostname, url.password, path)
        secrets = filter(None, (*keys, *(() if self.is_official else address)))
        pattern = "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))
        return re.sub(pattern, "[hidden]", text, flags=re.IGNORECASE) if pattern else text


class Providers:
    def __init__(self, settings: ModelSettings) -> None:
        configured = dict.fromkeys(OFFICIAL_URLS, ProviderSettings()) | settings.providers
        self.by_name = {
            name.lower(): _resolve(name.lower(), own) for name, own in configured.items()
        }

    def get(self, name: str) -> Provider:
        """With no name, the only one that can be called."""
        if name.lower() in self.by_name:
            return self.by_name[name.lower()]
        ready = [provider for provider in self.by_name.values() if not provider.problem()]
        if not name and len(ready) == 1:
            return ready[0]
        cause = f"The server has no provider named {name!r}." if name else "No provider was named."
        raise InvalidInputError(
            f"{cause} Choose one of {', '.join(self.by_name)}, "
            "or add one under [playground.providers] in the server's configuration."
        )


def _resolve(name: str, settings: ProviderSettings) -> Provider:
    api: ProviderApi = settings.api or ("anthropic" if name == "anthropic" else "openai")
    standard = os.environ if name == api else {}
    variable = settings.api_key_env or (f"{api.upper()}_API_KEY" if name == api else None)
    key = settings.api_key.get_secret_value() if settings.api_key else os.getenv(variable or "")
    url = settings.base_url.get_secret_value() if settings.base_url else None
    token = standard.get("ANTHROPIC_AUTH_TOKEN") if api == "anthropic" and not key else None
    return Provider(
        name=name,
        api=api,
        settings=settings,
        base_url=url or standard.get(f"{api.upper()}_BASE_URL") or OFFICIAL_URLS[api],
        key=(key or "").strip() or None,
        key_variable=variable,
        bearer_token=(token or "").strip() or None,
    )
