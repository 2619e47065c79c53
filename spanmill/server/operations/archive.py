"""The backup format: a plain tar of a manifest, and then the files that it lists."""

import hashlib
import os
import shutil
import tarfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import IO, BinaryIO

import msgspec

from collector.errors import InvalidInputError
from spanmill import __version__
from spanmill.server.data_folder import CURATION_FILE, FORMAT, SPANS_FILE, restoring_to

_MANIFEST = "spanmill-backup.json"
_CHUNK_BYTES = 2**20
_END = bytes(2 * tarfile.BLOCKSIZE)


class Manifest(msgspec.Struct):
    format: int
    version: str
    created_at: datetime
    sha256: dict[str, str]
    """By file name."""

    @property
    def has_spans(self) -> bool:
        return SPANS_FILE in self.sha256


class Archive:
    """A backup on its way out. It takes over the folder with the copies, and `close` removes it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        paths = [folder / name for name in (CURATION_FILE, SPANS_FILE)]
        self._files = {path.name: path.open("rb") for path in paths if path.exists()}
        # Where open files can be removed, nothing that is erased later lingers under a name.
        shutil.rmtree(folder, ignore_errors=True)
        sums = {
            n: hashlib.file_digest(file, "sha256").hexdigest() for n, file in self._files.items()
        }
        manifest = msgspec.json.encode(Manifest(FORMAT, __version__, datetime.now(UTC), sums))
        contents: dict[str, BinaryIO] = {_MANIFEST: BytesIO(manifest), **self._files}
        self._members: list[tuple[bytes, BinaryIO, bytes]] = []
        self.size = len(_END)
        for name, file in contents.items():
            member = tarfile.TarInfo(name)
            member.size = file.seek(0, os.SEEK_END)
            member.mode, member.mtime = 0o600, int(time.time())
            header, padding = member.tobuf(), bytes(-member.size % tarfile.BLOCKSIZE)
            self._members.append((header, file, padding))
            self.size += len(header) + member.size + len(padding)

    def chunks(self) -> Iterator[bytes]:
        for header, file, padding in self._members:
            file.seek(0)
            yield header
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
            yield padding
        yield _END

    def close(self) -> None:
        for file in self._files.values():
            file.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def check(archive: IO[bytes]) -> Manifest:
    """Read a backup through, and raise `InvalidInputError` unless it is whole."""
    return _unpack(archive, None)


def restore(archive: IO[bytes], data_dir: Path) -> Manifest:
    with restoring_to(data_dir) as staged:
        manifest = _unpack(archive, staged.path)
        staged.format = manifest.format
    return manifest


def _unpack(archive: IO[bytes], folder: Path | None) -> Manifest:
    try:
        with tarfile.open(fileobj=archive, mode="r|*") as tar:
            manifest = _manifest(tar)
            if folder and manifest.format > FORMAT:
                raise InvalidInputError(
                    f"The backup has data format {manifest.format}, and this Spanmill reads up to "
                    f"{FORMAT}. Restore it with Spanmill {manifest.version} or later."
                )
            missing = {CURATION_FILE} | manifest.sha256.keys() & {SPANS_FILE}
            while member := tar.next():
                # Only our own names are ever written, so none can point outside the folder.
                if member.name not in missing or not member.isfile():
                    raise _damaged(f"it should not hold {member.name!r}")
                missing.remove(member.name)
                if _extract(tar, member, folder) != manifest.sha256.get(member.name):
                    raise _damaged(f"the checksum of {member.name} is wrong")
    except (tarfile.TarError, msgspec.DecodeError) as error:
        raise _damaged(str(error)) from error
    if missing:
        raise _damaged(f"it ends before {min(missing)}")
    return manifest


def _manifest(tar: tarfile.TarFile) -> Manifest:
    member = tar.next()
    if member and member.name == _MANIFEST and member.isfile():
        text = tar.extractfile(member).read(_CHUNK_BYTES)  # type: ignore[union-attr]
        if (manifest := msgspec.json.decode(text, type=Manifest)).format > 0:
            return manifest
    raise _damaged("it does not start with a manifest")


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path | None) -> str:
    digest, source = hashlib.sha256(), tar.extractfile(member)
    with (folder / member.name).open("xb") if folder else nullcontext() as target:
        while source and (chunk := source.read(_CHUNK_BYTES)):
            digest.update(chunk)
            if target:
                target.write(chunk)
    return digest.hexdigest()


def _damaged(reason: str) -> InvalidInputError:
    return InvalidInputError(f"This is not a whole Spanmill backup: {reason}.")
