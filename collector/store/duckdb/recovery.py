"""Finds out, at a start after a crash, whether DuckDB's log has lost writes, and saves the rest.

DuckDB drops the end of a log that was cut without a word, and refuses one with a changed byte. So
every commit takes a number, and the last one is also noted outside the database.
"""

import os
import re
import shutil
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from collector.errors import UnavailableError
from collector.store.duckdb.files import damaged_copy_of, log_of, write_count_of

_NOTE = struct.Struct("<QQ")
"""The number of the last commit, and its time in seconds."""
# Replaying can also fail for lack of room or memory, and then the log must stay as it is.
_DAMAGED_LOG = re.compile("replaying WAL.*([Cc]orrupt|WAL of version|does not match)", re.DOTALL)
_PLACE = re.compile(r"entry at byte position (\d+)")


class WriteCount:
    """Counts writes in a file outside DuckDB, to notice after a crash that some were lost.

    It is not synced. After a power cut it can only be too low, which raises no false alarm.
    """

    def __init__(self, database_path: Path) -> None:
        self._path = write_count_of(database_path)

    def note(self, number: int) -> None:
        # In place, since a file that was emptied first could be found so after a kill.
        with suppress(OSError), self._path.open("r+b" if self._path.exists() else "wb") as file:
            file.write(_NOTE.pack(number, int(time.time())))

    def last(self) -> tuple[int, int]:
        try:
            return _NOTE.unpack(self._path.read_bytes())
        except (FileNotFoundError, struct.error):
            return 0, 0

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)


def open_with_recovery(path: Path, open_database: Callable[[], int]) -> str | None:
    """`open_database` returns the number of the last commit. The result says what was lost."""
    log, kept = log_of(path), damaged_copy_of(log_of(path))
    # DuckDB shortens a log as it reads it, so the copy is made before any damage is known.
    has_copy = _copied(log, kept)
    was_cut = False
    while True:
        try:
            number = open_database()
            break
        except duckdb.Error as error:
            if not (has_copy and log.exists() and _DAMAGED_LOG.search(str(error))):
                if not was_cut:
                    kept.unlink(missing_ok=True)
                raise UnavailableError(
                    f"{path} cannot be opened: {error}. If the disk has room and no other program "
                    "uses the file, it is damaged. Restore a backup with `spanmill restore`."
                ) from error
            _cut(log, str(error))
            was_cut = True
    noted, noted_at = (count := WriteCount(path)).last()
    count.forget()
    if not was_cut and noted <= number:
        kept.unlink(missing_ok=True)
        return None
    lost = "the last writes before the crash may have been lost"
    if noted > number:
        until = datetime.fromtimestamp(min(noted_at, time.time()), UTC)
        lost = f"the last {noted - number:,} writes up to {until:%F %T} UTC were lost"
    return (
        f"{log} was damaged, cut short or missing, so {lost}. Each held a batch of spans, "
        "annotations or a deletion, and all earlier ones were saved. Send or import the latest "
        "spans again if you have them, repeat any erasure of that time, and check the disk."
        + (f" The file is kept as {kept.name} until the next compaction." if has_copy else "")
    )


def _copied(log: Path, kept: Path) -> bool:
    try:
        shutil.copyfile(log, kept)
    except OSError:
        kept.unlink(missing_ok=True)
    return kept.exists()


def _cut(log: Path, error: str) -> None:
    """Keep what comes before the damage. Without its header, a log cannot be read at all."""
    place = _PLACE.search(error)
    if place and int(place[1]) < log.stat().st_size:
        os.truncate(log, int(place[1]))
    else:
        log.unlink()
