"""The data folder: its lock, its format version, upgrades from older formats, and restores."""

import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from collector.disk import sync_file, sync_folder
from collector.errors import ConflictError, InvalidInputError
from collector.otlp.format_2 import upgrade_spans
from collector.store.duckdb.format_2 import upgrade_duckdb
from curation.database import damaged_file
from curation.format_2 import upgrade_curation

FORMAT = 2

SPANS_FILE, CURATION_FILE = "spans.duckdb", "curation.sqlite"
_FORMAT_FILE, _LOCK_FILE = "format", "lock"
_UPGRADING, _UPGRADED = "upgrading", "upgraded"
_SCRATCH, _RESTORING = "scratch", "restoring"
_FIRST_START = "first-start"
"""Present until a new folder has all its files, so that none counts as missing before then."""


def _to_format_2(folder: Path) -> None:
    upgrade_duckdb(folder / SPANS_FILE, upgrade_spans)
    if (folder / CURATION_FILE).exists():
        upgrade_curation(folder / CURATION_FILE)


MIGRATIONS: Mapping[int, Callable[[Path], None]] = {1: _to_format_2}
"""By format, the step that changes a folder's files into the next format.

A step works on a copy, which replaces the files only when every step has succeeded.
"""


class DataFolder:
    """Opens and locks the data folder.

    Held by one process at a time, from construction until `close`.

    A folder that has lost one of the `needed` files is refused, unless `recreate_missing` is set.
    """

    def __init__(
        self,
        path: Path,
        format: int = FORMAT,
        migrations: Mapping[int, Callable[[Path], None]] = MIGRATIONS,
        needed: Collection[str] = (),
        recreate_missing: bool = False,
    ) -> None:
        self.path = path = path.expanduser().absolute()
        self.spans_file = path / SPANS_FILE
        self.curation_file = path / CURATION_FILE
        self._lock = FileLock(path / _LOCK_FILE, timeout=0, thread_local=False)
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._refuse_foreign_files()
            self._lock.acquire()
        except Timeout:
            raise ConflictError(
                f"Another Spanmill is using {path}. Stop it, or choose another --data-dir."
            ) from None
        except OSError as error:
            raise InvalidInputError(
                f"Cannot use {path} as the data folder ({error.strerror}). "
                "Choose another --data-dir."
            ) from error
        try:
            for leftover in (_SCRATCH, _RESTORING, _UPGRADING):
                shutil.rmtree(path / leftover, ignore_errors=True)
            found = self._read_format(format)
            for name in needed:
                self._check_present(path / name, recreate_missing)
            if found < format:
                self._upgrade([migrations[step] for step in range(found, format)], format)
        except BaseException:
            self.close()
            raise

    def mark_complete(self) -> None:
        """Call it when the databases are open. From then on, a missing one is a loss."""
        (self.path / _FIRST_START).unlink(missing_ok=True)

    def scratch(self) -> Path:
        """A folder for work in progress. What a crash leaves there goes at the next start."""
        (self.path / _SCRATCH).mkdir(exist_ok=True)
        return self.path / _SCRATCH

    def used_bytes(self) -> int:
        used = 0
        for folder, _, names in os.walk(self.path):
            for name in names:
                with suppress(FileNotFoundError):  # A log file goes away at each checkpoint.
                    used += Path(folder, name).stat().st_size
        return used

    def close(self) -> None:
        self._lock.release()

    def _refuse_foreign_files(self) -> None:
        names = _names_in(self.path)
        if _FORMAT_FILE not in names and _RESTORING in names:
            raise InvalidInputError(f"The restore to {self.path} did not end. Run it again.")
        if _FORMAT_FILE not in names and CURATION_FILE in names:
            raise InvalidInputError(
                f"{self.path / _FORMAT_FILE} is missing. Put it back, or restore a backup. "
                "It holds only a number: 1 if Spanmill 0.1 last used the folder, and 2 for 0.2."
            )
        if _FORMAT_FILE not in names and names - {f"{_FORMAT_FILE}.new", _FIRST_START}:
            raise InvalidInputError(
                f"{self.path} holds other files and is not a Spanmill data folder. "
                "Choose a new or empty --data-dir."
            )

    def _read_format(self, format: int) -> int:
        if not (self.path / _FORMAT_FILE).exists():
            self.path.chmod(0o700)
            (self.path / _FIRST_START).touch()
            _write_format(self.path, format)
        self._finish_upgrade()
        written = (self.path / _FORMAT_FILE).read_text(errors="replace").strip()
        if not written.isdecimal():
            raise InvalidInputError(f"{self.path / _FORMAT_FILE} is damaged. Restore a backup.")
        if (found := int(written)) > format:
            raise ConflictError(
                f"{self.path} has data format {found}, and this Spanmill reads up to {format}. "
                "Upgrade Spanmill, or choose another --data-dir."
            )
        return found

    def _check_present(self, file: Path, recreate: bool) -> None:
        if (file.exists() and file.stat().st_size) or (self.path / _FIRST_START).exists():
            return
        if not recreate:
            elsewhere = "If the spans are in ClickHouse, give --span-store. "
            raise ConflictError(
                f"{file} is missing or empty. Put it back, or restore a backup. "
                f"{elsewhere if file.name == SPANS_FILE else ''}"
                "If it is gone for good, start once with --recreate-missing."
            )
        # The lost file's log must not be replayed into the new one, but may hold data to save.
        for log in self.path.glob(f"{file.name}[.-]wal"):
            log.rename(f"{log}.damaged-{int(time.time())}")
        file.unlink(missing_ok=True)

    def _upgrade(self, steps: list[Callable[[Path], None]], format: int) -> None:
        copy = self.path / _UPGRADING
        try:
            shutil.copytree(self.path, copy, ignore=shutil.ignore_patterns(_UPGRADING, _LOCK_FILE))
            for step in steps:
                step(copy)
            _write_format(copy, format)
            _sync(*copy.iterdir())
        except BaseException as error:
            shutil.rmtree(copy, ignore_errors=True)
            if type(error) is sqlite3.DatabaseError:
                raise damaged_file(self.curation_file, error) from error
            raise
        copy.rename(self.path / _UPGRADED)
        sync_folder(self.path)
        self._finish_upgrade()

    def _finish_upgrade(self) -> None:
        """Put an upgraded copy in place. After a crash, the next start does it again."""
        upgraded = self.path / _UPGRADED
        if not upgraded.exists():
            return
        for old in self.path.iterdir():
            if old.is_file() and old.name not in (_LOCK_FILE, _FORMAT_FILE):
                old.unlink()
        for new in upgraded.iterdir():
            if new.is_file():
                shutil.copyfile(new, self.path / new.name)
        _sync(*self.path.iterdir())
        # Renamed first, so that a crash cannot leave half of the copy under its trusted name.
        shutil.rmtree(upgraded.rename(self.path / _UPGRADING))


@dataclass
class StagedFiles:
    """Where a restore puts the files until all are there, and their data format."""

    path: Path
    format: int = FORMAT


@contextmanager
def restoring_to(path: Path) -> Iterator[StagedFiles]:
    """Make a data folder of the files that the block stages, all or nothing.

    The folder may be a mount point, so it is not renamed. Its format file is written last.
    """
    path = path.expanduser().absolute()
    ours = {SPANS_FILE, CURATION_FILE, f"{_FORMAT_FILE}.new"}
    existed, staged = path.exists(), StagedFiles(path / _RESTORING)

    def refuse_unless_empty() -> None:
        names = _names_in(path)
        if names - ({_RESTORING, *ours} if _RESTORING in names else set()):
            raise ConflictError(f"{path} is not empty. Choose a new or empty --data-dir.")

    def clear() -> None:
        for name in ours:
            (path / name).unlink(missing_ok=True)
        shutil.rmtree(staged.path, ignore_errors=True)

    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    refuse_unless_empty()
    try:
        lock = FileLock(path / _LOCK_FILE, timeout=0).acquire()
    except Timeout:
        raise ConflictError(f"Another Spanmill is using {path}.") from None
    with lock:
        refuse_unless_empty()  # A server may have come and gone before the lock was ours.
        try:
            clear()
            staged.path.mkdir()
            yield staged
            _sync(*staged.path.iterdir())
            for file in list(staged.path.iterdir()):
                file.rename(path / file.name)
            path.chmod(0o700)
            _write_format(path, staged.format)
        except BaseException:
            clear()
            with suppress(OSError):
                (path / _LOCK_FILE).unlink()
                if not existed:
                    path.rmdir()
            raise
        staged.path.rmdir()


def _names_in(folder: Path) -> set[str]:
    return {entry.name for entry in folder.iterdir()} - {_LOCK_FILE, "lost+found"}


def _write_format(folder: Path, format: int) -> None:
    new = folder / f"{_FORMAT_FILE}.new"
    new.write_text(f"{format}\n")
    _sync(new)
    new.replace(folder / _FORMAT_FILE)
    sync_folder(folder)


def _sync(*paths: Path) -> None:
    for path in paths:
        if path.is_file() and path.name != _LOCK_FILE:
            with path.open("r+b") as file:
                sync_file(file.fileno())
