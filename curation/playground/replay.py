"""One call to a model, as a stream of events."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from dataclasses import asdict

from collector.errors import SpanmillError
from curation.playground.call import Call, Event
from curation.playground.connection import Connection

# The event loop holds tasks weakly, and these outlive a reader who hangs up.
_tasks: set[asyncio.Task[None]] = set()


async def replay_events(
    connection: Connection, call: Call, project: str, store_span: Callable[[], object]
) -> AsyncGenerator[Event, None]:
    """`start`, any number of `text`, `thinking` and `tool_call`, then `done` or `error`.

    The span is stored before the last event. Closing the stream early cancels the call.
    """
    queue: asyncio.Queue[Event | None] = asyncio.Queue()
    call.listener = queue.put_nowait
    late_notes = []

    async def work() -> None:
        try:
            await connection.complete(call)
        finally:
            try:
                await connection.close()
                await asyncio.to_thread(store_span)
            except SpanmillError as error:
                late_notes.append(f"The call could not be traced. {error}")
            finally:
                queue.put_nowait(None)

    task = asyncio.create_task(work())
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    trace = {"project": project, "trace_id": call.trace_id, "span_id": call.span_id}
    try:
        chat = call.chat
        about = {"provider": chat.provider, "model": chat.model, "notes": call.notes, **trace}
        yield {"type": "start", **about}
        while event := await queue.get():
            yield event
    finally:
        if not call.end_time:
            task.cancel()
    await task
    yield {
        "type": "error" if call.error else "done",
        **about,
        "model": call.model or chat.model,
        "notes": [*call.notes, *late_notes],
        "message": call.reply.plain(),
        "finish_reason": call.finish_reason,
        "error": call.error,
        "tokens": asdict(call.tokens),
        "latency_ms": (call.end_time - call.start_time) / 1e6,
    }
