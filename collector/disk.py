"""The room that is left on a disk, and making writes to it durable."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

_RESERVE_BYTES = 256 * 2**20


def room_beside(file: Path) -> int:
    """The free bytes beyond the reserve, which is kept for checkpoints, labels and deletions."""
    disk = shutil.disk_usage(file.parent)
    return disk.free - min(_RESERVE_BYTES, disk.total // 10)


def sync_file(descriptor: int) -> None:
    """Return when the file's content would survive a power cut."""
    if sys.platform == "darwin":
        import fcntl

        # There, fsync leaves the data in the drive's cache. Network file systems refuse this.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Make new, renamed and removed names durable. Windows needs no such step."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)
