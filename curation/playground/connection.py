"""Calling a provider through its official SDK, which retries rate limits and passing failures."""

import asyncio
import importlib
import os
import time
from typing import Any

from collector.errors import InvalidInputError
from collector.model.chat.conversation import with_call_ids
from curation.playground import anthropic_api, openai_api
from curation.playground.call import Call
from curation.playground.parameters import for_provider
from curation.playground.providers import Provider
from curation.playground.settings import PlaygroundSettings
from curation.prompts.chat import Chat

_MAX_ERROR_CHARACTERS = 2_000
_TOOL_PARAMETERS = ("tool_choice", "parallel_tool_calls")


class Connection:
    """Making one imports the SDK, which blocks for a second the first time."""

    def __init__(self, provider: Provider, settings: PlaygroundSettings) -> None:
        if problem := provider.problem():
            raise InvalidInputError(problem)
        self.provider = provider
        self._settings = settings
        self._api = anthropic_api if provider.api == "anthropic" else openai_api
        self._sdk = importlib.import_module(provider.api)
        # An explicit key stops the SDK from sending this address the key of another.
        credential = (
            {"auth_token": provider.bearer_token}
            if provider.bearer_token
            else {"api_key": provider.key or "none"}
        )
        try:
            self._client = self._api.connect(
                self._sdk,
                base_url=provider.base_url,
                timeout=settings.timeout_seconds,
                max_retries=settings.max_retries,
                default_headers=self._own_headers(),
                **credential,
            )
        except Exception:  # Its text would quote the address.
            raise InvalidInputError(
                f"The server's base URL or proxy for {provider.name} is not valid."
            ) from None

    def prepare(self, chat: Chat) -> Call:
        """Refuses what could not be sent. `chat` has its variables filled in."""
        if not chat.model or not chat.messages:
            raise InvalidInputError("A call needs a model and at least one message.")
        parameters, lacking = for_provider(chat.parameters, self.provider)
        sent = Chat(
            provider=self.provider.name,
            model=chat.model,
            messages=with_call_ids(chat.messages),
            tools=chat.tools,
            parameters={
                k: v for k, v in parameters.items() if chat.tools or k not in _TOOL_PARAMETERS
            },
            template_format="NONE",
        )
        notes = [f"{self.provider.name} takes no {name}, so it is left out." for name in lacking]
        return Call(sent, self._api.request_body(sent), notes)

    async def complete(self, call: Call) -> None:
        """Fill in the answer, or else the error."""
        call.start_time = time.time_ns()
        stream = None
        try:
            async with asyncio.timeout(self._settings.timeout_seconds):
                async with (stream := await self._api.open_stream(self._client, call.body)):
                    async for event in stream:
                        self._api.read(event, call)
            if not call.finish_reason:
                raise EOFError
        except asyncio.CancelledError:
            call.error_type, call.error = "Cancelled", "The call was cancelled."
            raise
        except Exception as error:  # A compatible server can send anything.
            call.error_type = type(error).__name__
            call.error, call.hopeless = self._explain(error, answered=stream is not None)
        finally:
            call.end_time = time.time_ns()

    async def close(self) -> None:
        await self._client.close()

    def _own_headers(self) -> dict[str, Any]:
        """Headers that the environment sets for the standard provider are not for any other."""
        provider = self.provider
        if provider.is_standard:
            return {}
        lines = os.getenv(f"{provider.api.upper()}_CUSTOM_HEADERS", "").splitlines()
        names = [*self._api.AMBIENT_HEADERS, *(line.partition(":")[0].strip() for line in lines)]
        key = provider.key or "none"
        own = (
            {"x-api-key": key}
            if provider.api == "anthropic"
            else {"authorization": f"Bearer {key}"}
        )
        return {name: own.get(name.lower(), self._sdk.omit) for name in names if name}

    def _explain(self, error: Exception, answered: bool) -> tuple[str, bool]:
        """The message and whether it is hopeless. An exception's own text can hold a secret."""
        name, sdk = self.provider.name, self._sdk
        if isinstance(error, TimeoutError | sdk.APITimeoutError):
            return f"{name} did not finish in {self._settings.timeout_seconds:g} seconds.", False
        if isinstance(error, sdk.AuthenticationError):
            # Its message tends to quote a part of the key.
            return f"{name} refused the server's key (401). Check the server's configuration.", True
        if not answered and isinstance(error, sdk.APIConnectionError):
            return f"{name} cannot be reached. Check that it is up, and its base_url.", True
        if isinstance(error, sdk.APIError) and error.body:
            said = self.provider.without_secrets(_message_in(error.body))[:_MAX_ERROR_CHARACTERS]
            status = getattr(error, "status_code", 200)
            what = "failed while answering" if answered else f"answered {status}"
            return f"{name} {what}: {said}", status in (403, 404)
        if status := getattr(error, "status_code", None):
            return f"{name} answered {status}.", status in (403, 404)
        return f"The answer from {name} broke off or could not be read.", False


def _message_in(body: object) -> str:
    match body:
        case {"error": inner} | {"message": inner} | {"detail": inner}:
            return _message_in(inner)
    return str(body).encode(errors="replace").decode()
