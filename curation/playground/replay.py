"""One call to a model, as a stream of events."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from collector.errors import SpanmillError
from curation.contract.playground import ReplayEvent
from curation.models.client import ModelClient
from curation.models.completion import Completion

# The event loop holds tasks weakly, and these outlive a reader who hangs up.
_tasks: set[asyncio.Task[None]] = set()


async def replay_events(
    client: ModelClient, call: Completion, project: str, store_span: Callable[[], object]
) -> AsyncGenerator[ReplayEvent, None]:
    """The span is stored before the last event. Closing the stream early cancels the call."""
    queue: asyncio.Queue[ReplayEvent | None] = asyncio.Queue()
    call.listener = queue.put_nowait
    late_notes = []

    async def work() -> None:
        try:
            await client.complete(call)
        finally:
            try:
                await client.close()
                await asyncio.to_thread(store_span)
            except SpanmillError as error:
                late_notes.append(f"The call could not be traced. {error}")
            finally:
                queue.put_nowait(None)

    task = asyncio.create_task(work())
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    about = ReplayEvent(
        provider=call.chat.provider,
        model=call.chat.model,
        notes=call.notes,
        project=project,
        trace_id=call.trace_id,
        span_id=call.span_id,
    )
    try:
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
        "model": call.model or call.chat.model,
        "notes": [*call.notes, *filter(None, [call.note]), *late_notes],
        "message": call.reply.plain(),
        "finish_reason": call.finish_reason,
        "error": call.error,
        "tokens": call.tokens,
        "latency_ms": (call.end_time - call.start_time) / 1e6,
    }
