"""The data folder: its lock, its format version, and upgrades from older formats."""

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from collector.errors import ConflictError, InvalidInputError

FORMAT = 1

MIGRATIONS: Mapping[int, Callable[[Path], None]] = {}
"""By format, the step that changes a folder's files into the next format.

A step works on a copy, which replaces the files only when every step has succeeded.
"""

_FORMAT_FILE, _LOCK_FILE = "format", "lock"
_UPGRADING, _UPGRADED = "upgrading", "upgraded"


class DataFolder:
    """Held by one process at a time, from construction until `close`."""

    def __init__(
        self,
        path: Path,
        format: int = FORMAT,
        migrations: Mapping[int, Callable[[Path], None]] = MIGRATIONS,
    ) -> None:
        self.path = path = path.expanduser().absolute()
        self.spans_file = path / "spans.duckdb"
        self.curation_file = path / "curation.sqlite"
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
            self._bring_to(format, migrations)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._lock.release()

    def _refuse_foreign_files(self) -> None:
        names = {entry.name for entry in self.path.iterdir()} - {_LOCK_FILE, "lost+found"}
        if _FORMAT_FILE not in names and names - {f"{_FORMAT_FILE}.new"}:
            raise InvalidInputError(
                f"{self.path} holds other files and is not a Spanmill data folder. "
                "Choose a new or empty --data-dir."
            )

    def _bring_to(self, format: int, migrations: Mapping[int, Callable[[Path], None]]) -> None:
        if not (self.path / _FORMAT_FILE).exists():
            self.path.chmod(0o700)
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
        if found < format:
            copy = self.path / _UPGRADING
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(self.path, copy, ignore=shutil.ignore_patterns(_UPGRADING, _LOCK_FILE))
            for step in range(found, format):
                migrations[step](copy)
            _write_format(copy, format)
            _sync(*copy.iterdir())
            copy.rename(self.path / _UPGRADED)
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


def _write_format(folder: Path, format: int) -> None:
    draft = folder / f"{_FORMAT_FILE}.new"
    draft.write_text(f"{format}\n")
    _sync(draft)
    draft.replace(folder / _FORMAT_FILE)


def _sync(*paths: Path) -> None:
    for path in paths:
        if path.is_file() and path.name != _LOCK_FILE:
            with path.open("r+b") as file:
                os.fsync(file.fileno())
