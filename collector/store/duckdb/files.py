"""The files beside the DuckDB file, and the room that is left for them."""

import os
import shutil
from pathlib import Path

_RESERVE_BYTES = 256 * 2**20


def room_beside(file: Path) -> int:
    """The reserve lets checkpoints, labels, datasets and deletions go on when ingest cannot."""
    disk = shutil.disk_usage(file.parent)
    return disk.free - min(_RESERVE_BYTES, disk.total // 10)


def inbox_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.inbox")


def compacted(path: Path) -> Path:
    return path.with_name(f"{path.name}.new")


def remove_database(path: Path) -> None:
    shutil.rmtree(spill_of(path), ignore_errors=True)
    for file in (path, *path.parent.glob(f"{path.name}.wal*")):
        file.unlink(missing_ok=True)


def log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def spill_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.tmp")


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
