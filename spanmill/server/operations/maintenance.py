"""Compaction and backup: the two jobs that rewrite the data folder's files on a running server."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree

from collector.contract.operations import Compaction
from collector.errors import UnavailableError
from collector.store.interface import SpanStore
from curation.database import Database
from spanmill.server.data_folder import DataFolder
from spanmill.server.operations.archive import Archive
from spanmill.server.operations.erasure import Erasures


class Maintenance:
    def __init__(
        self, folder: DataFolder, store: SpanStore, database: Database, erasures: Erasures
    ) -> None:
        self._folder, self._store, self._database = folder, store, database
        self._erasures = erasures

    def compact(self) -> Compaction:
        """Rewrite the files, so that none holds anything that was deleted before."""
        with self._job("A compaction"):
            before = self._folder.used_bytes()
            self._erasures.deleted_spans.prune()
            self._store.compact()
            self._database.compact()
            self._erasures.mark_compacted()
            return Compaction(bytes_before=before, bytes_after=self._folder.used_bytes())

    def backup(self) -> Archive:
        """Copy the data. The copy takes room on the disk until the caller closes the archive."""
        folder = self._folder
        with self._job("A backup"):
            place = Path(tempfile.mkdtemp(dir=folder.scratch()))
            try:
                # Curation first: each span that an example links to is then in the later copy.
                self._database.copy_to(place / folder.curation_file.name)
                self._store.copy_to(place / folder.spans_file.name)
                return Archive(place)
            except BaseException:
                rmtree(place, ignore_errors=True)
                raise

    @contextmanager
    def _job(self, job: str) -> Iterator[None]:
        with self._erasures.mutex.hold(job):
            self._erasures.finish_pending()
            try:
                yield
            except OSError as error:
                raise UnavailableError(f"{job} could not be made: {error}") from error
