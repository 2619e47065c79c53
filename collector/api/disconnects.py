"""Stops the queries of a read whose client has gone."""

import asyncio
import math
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from collector.api.wire import NEEDS_READ
from collector.store.cancellation import Cancellation
from collector.store.interface import reads_as_of

# Most reads end sooner, and so never pay for a watcher.
_WATCH_AFTER_S = 0.25


class StopAbandonedReads:
    """Middleware that cancels a read's queries when its client disconnects.

    A write is never stopped, since a client that leaves may still want it done. A read also need
    not see spans that come after it, which spares each of its queries a wait for ingest.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop = asyncio.get_running_loop()
        pending: list[asyncio.TimerHandle | asyncio.Task[None]] = []

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            await asyncio.to_thread(cancellation.cancel)

        def begin_read() -> None:
            reads_as_of.set(time.monotonic())
            start = lambda: pending.append(loop.create_task(watch()))  # noqa: E731
            pending.append(loop.call_later(_WATCH_AFTER_S, start))

        async def receive_body() -> Message:
            message = await receive()
            is_read = getattr(scope.get("route"), "openapi_extra", None) == NEEDS_READ
            if is_read and not pending and not message.get("more_body"):
                begin_read()
            return message

        reads_as_of.set(math.inf)  # A request may inherit the context of the one before it.
        with Cancellation() as cancellation:
            if scope.get("method") == "GET":
                begin_read()
            try:
                await self._app(scope, receive_body, send)
            finally:
                for waiting in pending:
                    waiting.cancel()
