"""Calls one provider through its official SDK, and turns each failure into a safe message."""

import asyncio
import functools
import importlib
import itertools
import os
import random
import time
from typing import Any

from collector.errors import InvalidInputError
from collector.model.chat.conversation import with_call_ids
from curation.models import anthropic_messages, openai_chat, openai_responses
from curation.models.chat import Chat
from curation.models.completion import Completion, StreamError
from curation.models.parameters import for_provider
from curation.models.providers import Provider
from curation.models.settings import ModelSettings

_MAX_ERROR_CHARACTERS = 2_000
_TOOL_PARAMETERS = ("tool_choice", "parallel_tool_calls")
# OpenAI's SDK sends these to any address when their environment variables are set.
_AMBIENT_HEADERS = {"openai": ("OpenAI-Organization", "OpenAI-Project"), "anthropic": ()}
_TRANSIENT_ERRORS = (
    *("overloaded_error", "api_error", "rate_limit_error", "timeout_error"),
    *("server_error", "server_is_overloaded", "rate_limit_exceeded"),
)
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 8


class ModelClient:
    """Calls one provider through its SDK.

    Making one imports the SDK, which blocks for a second the first time.
    """

    def __init__(self, provider: Provider, settings: ModelSettings) -> None:
        if problem := provider.problem():
            raise InvalidInputError(problem)
        self.provider = provider
        self._settings, self._takes_schemas = settings, True
        openai_api = openai_responses if provider.uses_responses else openai_chat
        self._api = anthropic_messages if provider.api == "anthropic" else openai_api
        self._sdk = importlib.import_module(provider.api)
        # An explicit key stops the SDK from sending this address the key of another.
        credential = (
            {"auth_token": provider.bearer_token}
            if provider.bearer_token
            else {"api_key": provider.key or "none"}
        )
        connect = (
            functools.partial(self._sdk.AsyncAnthropic, open_telemetry=False)
            if provider.api == "anthropic"
            else self._sdk.AsyncOpenAI
        )
        try:
            self._client = connect(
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

    def prepare(self, chat: Chat) -> Completion:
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
        return Completion(sent, self._api.request_body(sent), notes)

    def prepare_with_schema(self, chat: Chat, name: str, schema: dict[str, Any]) -> Completion:
        """Holds the reply to a JSON Schema, unless the provider turns out not to take one."""
        plain = self.prepare(chat)
        if not self._takes_schemas:
            return plain
        form = {
            "type": "json_schema",
            "json_schema": {"name": name, "schema": schema, "strict": True},
        }
        parameters = chat.parameters | {"response_format": form}
        call = self.prepare(chat.model_copy(update={"parameters": parameters}))
        call.plain_body = plain.body
        return call

    async def complete(self, call: Completion) -> None:
        """Fill in the answer, or else the error."""
        call.start_time = time.time_ns()
        try:
            async with asyncio.timeout(self._settings.timeout_seconds):
                await self._stream(call)
            if not call.finish_reason:
                raise EOFError
        except asyncio.CancelledError:
            call.error_type, call.error = "Cancelled", "The call was cancelled."
            raise
        except Exception as error:  # A compatible server can send anything.
            call.error_type, call.status = type(error).__name__, getattr(error, "status_code", None)
            call.error, call.is_fatal = self._explain(error, call.answered)
        finally:
            call.end_time = time.time_ns()

    async def close(self) -> None:
        await self._client.close()

    async def _stream(self, call: Completion) -> None:
        """The SDK retries until the answer starts. This retries a passing failure after that."""
        for attempt in itertools.count():
            call.answered = False
            async with await self._open(call) as stream:
                call.answered = True
                try:
                    async for event in stream:
                        self._api.read(event, call)
                    return
                except (self._sdk.APIError, StreamError) as error:
                    if attempt >= self._settings.max_retries or not _is_transient(error.body):
                        raise
            call.restart()
            pause = min(_FIRST_RETRY_S * 2**attempt, _LONGEST_RETRY_S)
            await asyncio.sleep(pause * random.uniform(0.5, 1))

    async def _open(self, call: Completion) -> Any:
        try:
            return await self._api.open_stream(self._client, call.body)
        except (self._sdk.BadRequestError, self._sdk.UnprocessableEntityError):
            if not call.plain_body:
                raise
        call.body, call.plain_body = call.plain_body, None
        stream = await self._api.open_stream(self._client, call.body)
        self._takes_schemas = False
        return stream

    def _own_headers(self) -> dict[str, Any]:
        """Headers that the environment sets for the standard provider are not for any other."""
        provider = self.provider
        if provider.is_standard:
            return {}
        lines = os.getenv(f"{provider.api.upper()}_CUSTOM_HEADERS", "").splitlines()
        names = [
            *_AMBIENT_HEADERS[provider.api],
            *(line.partition(":")[0].strip() for line in lines),
        ]
        key = provider.key or "none"
        own = (
            {"x-api-key": key}
            if provider.api == "anthropic"
            else {"authorization": f"Bearer {key}"}
        )
        return {name: own.get(name.lower(), self._sdk.omit) for name in names if name}

    def _explain(self, error: Exception, answered: bool) -> tuple[str, bool]:
        """The message and whether it is fatal. An exception's own text can hold a secret."""
        name, sdk = self.provider.name, self._sdk
        if isinstance(error, TimeoutError | sdk.APITimeoutError):
            return f"{name} did not finish in {self._settings.timeout_seconds:g} seconds.", False
        if isinstance(error, sdk.AuthenticationError):
            # Its message tends to quote a part of the key.
            return f"{name} refused the server's key (401). Check the server's configuration.", True
        if not answered and isinstance(error, sdk.APIConnectionError):
            return f"{name} cannot be reached. Check that it is up, and its base_url.", True
        if isinstance(error, sdk.APIError | StreamError) and error.body:
            said = self.provider.without_secrets(_message_in(error.body))[:_MAX_ERROR_CHARACTERS]
            status = getattr(error, "status_code", 200)
            what = "failed while answering" if answered else f"answered {status}"
            return f"{name} {what}: {said}", status in (403, 404)
        if status := getattr(error, "status_code", None):
            return f"{name} answered {status}.", status in (403, 404)
        return f"The answer from {name} broke off or could not be read.", False


def _is_transient(body: object) -> bool:
    match body:
        case {"error": inner}:
            return _is_transient(inner)
        case dict():
            return body.get("type") in _TRANSIENT_ERRORS or body.get("code") in _TRANSIENT_ERRORS
    return False


def _message_in(body: object) -> str:
    match body:
        case {"error": inner} | {"message": inner} | {"detail": inner}:
            return _message_in(inner)
    return str(body).encode(errors="replace").decode()
