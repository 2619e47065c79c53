"""Keeps spans and copies from taking the last of the disk."""

import shutil
from pathlib import Path

_RESERVE_BYTES = 256 * 2**20


def room_beside(file: Path) -> int:
    """The reserve lets checkpoints, labels, datasets and deletions go on when ingest cannot."""
    disk = shutil.disk_usage(file.parent)
    return disk.free - min(_RESERVE_BYTES, disk.total // 10)
