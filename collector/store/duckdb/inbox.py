"""The write-ahead log of spans. A batch is acknowledged once it is synced to a file of the inbox.

DuckDB takes milliseconds to commit even one row, and stores spans best in large steps. So a thread
loads one file's batches into the table while new ones go to the other file.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from collector.disk import room_beside, sync_folder
from collector.errors import UnavailableError
from collector.store.duckdb.files import inboxes_of
from collector.store.duckdb.inbox_file import InboxFile, encoded

log = logging.getLogger(__name__)

_STEP_BYTES, _STEP_BATCHES = 32 * 2**20, 512
_LONGEST_STAY_S = 1
_SMALL_BATCH_BYTES = 256 * 2**10


class Inbox:
    """The write-ahead log, which keeps acknowledged spans until DuckDB has them.

    `store` must skip resends: after a crash it may be given the same spans again.
    """

    def __init__(self, database_path: Path, store: Callable[[pa.Table], object]) -> None:
        self._path, self._store = database_path, store
        paths = inboxes_of(database_path)
        missing = [path for path in paths if not path.exists()]
        for path in paths:  # They are made and removed together, so a lone one shows a loss.
            path.touch()
        files = [InboxFile(path) for path in paths]
        sync_folder(database_path.parent)
        self.damage = [file.damage for file in files if file.damage]
        if len(missing) == 1:
            self.damage.append(
                f"{missing[0]} is missing after a crash, so the last acknowledged spans may have "
                "been lost. Send or import the last seconds' spans again if you have them."
            )
        self._sealed, self._open = sorted(files, key=lambda file: max(file.batches, default=0))
        # The numbers of the last batches that were acknowledged, loaded and sealed.
        self._taken, self._loaded = max(self._open.batches, default=1), 0
        self._sealed_at, self._sealed_as_of = 0, 0.0
        self.loaded_as_of = 0.0
        """The table has all that was acknowledged before this moment of the monotonic clock."""
        # Whoever needs both takes `_loading` first.
        self._loading, self._appending = threading.Lock(), threading.Lock()
        self._has_spans, self._has_a_step = threading.Event(), threading.Event()
        self._closed = False
        self._loader = threading.Thread(target=self._keep_loading, name="load", daemon=True)
        self._loader.start()

    def take(self, spans: pa.Table) -> bool:
        """True once they are on disk. False for a huge batch, or if there is no room."""
        size = spans.get_total_buffer_size()
        waiting = self._sealed.size + self._open.size
        if size > _STEP_BYTES or room_beside(self._path) <= size + waiting:
            return False
        stream = encoded(spans)
        if self._is_full():
            with self._loading:  # Senders wait here when the table cannot keep up.
                self._load_sealed()
                if self._is_full():
                    self._seal()
                    self._has_a_step.set()
        with self._appending:
            if not self._open.append(self._taken + 1, spans, stream):
                return False
            self._taken += 1
        self._has_spans.set()
        if self._is_full():
            self._has_a_step.set()
        return True

    def empty(self) -> None:
        """Load all that was acknowledged before now. Call it before any use of the stored spans."""
        now, wanted = time.monotonic(), self._taken
        if self._loaded < wanted:
            with self._loading:
                self._load_sealed()
                if self._loaded < wanted:
                    self._seal()
                    self._load_sealed()
        self.loaded_as_of = now

    def unloaded(self) -> pa.Table | None:
        """Try `empty`, and return the spans that it could not load, as on a full disk."""
        with suppress(UnavailableError):
            self.empty()
            return None
        with self._loading:
            batches = self.batches()
        return pa.concat_tables(batches) if batches else None

    def batches(self) -> list[pa.Table]:
        """Those that it holds now, oldest first. Some may be in the table already."""
        with self._appending:
            return [*self._sealed.batches.values(), *self._open.batches.values()]

    def close(self) -> None:
        self._closed = True
        self._has_spans.set()
        self._has_a_step.set()
        self._loader.join()
        with suppress(UnavailableError):  # The spans are safe, and the next start loads them.
            self.empty()
        with self._loading, self._appending:
            self._sealed.close()
            self._open.close()
            if self._sealed.is_blank and self._open.is_blank:
                for path in inboxes_of(self._path):
                    path.unlink(missing_ok=True)

    def _is_full(self) -> bool:
        return self._open.size >= _STEP_BYTES or len(self._open.batches) >= _STEP_BATCHES

    def _seal(self) -> None:
        with self._appending:
            self._sealed, self._open = self._open, self._sealed
            self._sealed_at, self._sealed_as_of = self._taken, time.monotonic()

    def _load_sealed(self) -> None:
        if batches := list(self._sealed.batches.values()):
            spans = pa.concat_tables(batches)
            # DuckDB pays for each chunk, which for small ones costs more than a copy.
            is_scattered = self._sealed.size < _SMALL_BATCH_BYTES * len(batches)
            self._store(spans.combine_chunks() if is_scattered else spans)
        self._sealed.clear()
        self._loaded, self.loaded_as_of = self._sealed_at, self._sealed_as_of

    def _keep_loading(self) -> None:
        is_burst = False
        while self._has_spans.wait() and not self._closed:
            was_burst, is_burst = is_burst, self._has_a_step.wait(_LONGEST_STAY_S)
            self._has_spans.clear()
            self._has_a_step.clear()
            try:
                with self._loading:
                    if self._sealed.is_blank:
                        self._seal()
                    self._load_sealed()
            except UnavailableError:
                pass  # The spans are safe, and the next use tries again.
            except Exception:
                log.exception("The inbox could not be loaded. Its spans are kept.")
            else:
                if self._open.batches or is_burst:
                    self._has_spans.set()
                if was_burst and not is_burst:
                    pa.default_memory_pool().release_unused()
            if self._closed:
                return
