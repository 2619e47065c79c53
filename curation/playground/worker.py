"""The thread that a dataset run works on."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from collector.errors import SpanmillError
from curation.contract.playground import RunState
from curation.playground.job import RunJob

_log = logging.getLogger(__name__)


class RunWorker(threading.Thread):
    """Runs one job on an event loop of its own, so that cancelling ends its calls at once."""

    def __init__(self, job: RunJob, finish: Callable[[RunState, str | None], None]) -> None:
        super().__init__(name=f"playground-run-{job.experiment.id}", daemon=True)
        self._finish = finish
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(job.work())
        self._cancelled_as: RunState | None = None

    def run(self) -> None:
        state: RunState = "completed"
        message = None
        try:
            self._loop.run_until_complete(self._task)
        except asyncio.CancelledError:
            state = self._cancelled_as or "unfinished"
        except Exception as raised:
            error = raised.exceptions[0] if isinstance(raised, ExceptionGroup) else raised
            state, message = "failed", str(error)
            if not isinstance(error, SpanmillError):
                _log.exception("A playground run crashed.")
                message = "The run crashed. The server's log has the cause."
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.run_until_complete(self._loop.shutdown_default_executor())
        self._loop.close()
        self._finish(state, message)

    def cancel(self, state: RunState) -> None:
        if not self._cancelled_as:
            self._cancelled_as = state
            with suppress(RuntimeError):  # The loop has closed: the job is over anyway.
                self._loop.call_soon_threadsafe(self._task.cancel)
