"""The names of the files beside the DuckDB file."""

import shutil
import time
from pathlib import Path


def inboxes_of(path: Path) -> tuple[Path, Path]:
    return path.with_name(f"{path.name}.inbox"), path.with_name(f"{path.name}.inbox2")


def compacted(path: Path) -> Path:
    return path.with_name(f"{path.name}.new")


def log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def write_count_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.writes")


def spill_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.tmp")


def damaged_copy_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.damaged-{int(time.time())}")


def remove_damaged_copies(path: Path) -> None:
    for file in path.parent.glob(f"{path.name}.*.damaged-*"):
        file.unlink(missing_ok=True)


def remove_database(path: Path) -> None:
    shutil.rmtree(spill_of(path), ignore_errors=True)
    logs = path.parent.glob(f"{path.name}.wal*")
    for file in (path, write_count_of(path), *(log for log in logs if "damaged" not in log.suffix)):
        file.unlink(missing_ok=True)
