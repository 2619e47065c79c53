"""Compaction and backup: the two jobs that rewrite the data folder's files on a running server."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from collector.errors import UnavailableError
from collector.store.interface import SpanStore
from spanmill.server.data_folder import DataFolder
from spanmill.server.operations.archive import Archive, pack
from spanmill.server.operations.erasure import Erasures
from spanmill.server.operations.turns import Turns

_PATIENCE_S = 60


@dataclass(frozen=True)
class Compaction:
    bytes_before: int
    bytes_after: int


class Upkeep:
    def __init__(
        self, folder: DataFolder, store: SpanStore, erasures: Erasures, turns: Turns
    ) -> None:
        self._folder, self._store, self._erasures, self._turns = folder, store, erasures, turns

    def compact(self) -> Compaction:
        """Afterwards no file holds anything that was deleted before."""
        with self._turn("A compaction") as curation:
            before = self._folder.used_bytes()
            self._store.compact()
            curation.execute("VACUUM")
            # Until the log is emptied into the file, both still hold the old pages.
            if curation.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise UnavailableError("A long read of a dataset held up compaction. Try again.")
            self._erasures.mark_compacted()
            return Compaction(before, self._folder.used_bytes())

    def backup(self) -> Archive:
        """The copies have no names once this returns, so an abandoned download leaves nothing."""
        folder = self._folder
        with (
            self._turn("A backup") as curation,
            tempfile.TemporaryDirectory(dir=folder.scratch(), ignore_cleanup_errors=True) as place,
        ):
            # Curation first: each span that an example links to is then in the later copy.
            copies = [Path(place, folder.curation_file.name)]
            curation.execute("VACUUM INTO ?", [str(copies[0])])
            if self._store.copy_to(spans := Path(place, folder.spans_file.name)):
                copies.append(spans)
            return pack(copies)

    @contextmanager
    def _turn(self, work: str) -> Iterator[sqlite3.Connection]:
        with self._turns.take(work):
            self._erasures.finish_pending()
            path = self._folder.curation_file
            try:
                with closing(sqlite3.connect(path, _PATIENCE_S, isolation_level=None)) as curation:
                    yield curation
            except (sqlite3.OperationalError, OSError) as error:
                raise UnavailableError(f"{work} could not be made: {error}") from error
