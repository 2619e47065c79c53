"""The files beside the DuckDB file."""

import shutil
from pathlib import Path

from collector.disk import room_beside as room_beside
from collector.disk import sync_folder as sync_folder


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
