"""Zip files, read within limits and written as they are sent."""

import io
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from nextlabel.errors import InvalidInput, TooLarge

MAX_EXPANSION = 100
MAX_MEMBERS = 1_000_000
_ALWAYS_ALLOWED_BYTES = 256 * 2**20
Member = tuple[str, str | bytes]  # a path and its content


def is_visible(member: str) -> bool:
    """Not a folder, and not what an archiver or an editor added."""
    parts = PurePosixPath(member.replace("\\", "/")).parts
    return bool(parts) and member[-1] not in "/\\" and not any(p[0] == "." or p == "__MACOSX" for p in parts)


@contextmanager
def open_zip(path: Path, name: str) -> Iterator[ZipFile]:
    try:
        archive = ZipFile(path)
    except (BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise InvalidInput(f"{name} is truncated or not a zip file ({error}).") from error
    with archive:
        yield archive


def members_of(archive: ZipFile, suffixes: Collection[str], name: str) -> list[str]:
    """Those with one of the endings, so long as they unpack to a sane size."""
    members = sorted({m for m in archive.namelist() if is_visible(m) and PurePosixPath(m).suffix.lower() in suffixes})
    unpacked = sum(archive.getinfo(member).file_size for member in members)
    if unpacked > max(MAX_EXPANSION * archive.start_dir, _ALWAYS_ALLOWED_BYTES):
        raise TooLarge(f"{name} unpacks to {unpacked:,} bytes, more than the limit of {MAX_EXPANSION} times its size.")
    if len(members) > MAX_MEMBERS:
        raise TooLarge(f"{name} holds more than the limit of {MAX_MEMBERS:,} files.")
    return members


@contextmanager
def open_member(archive: ZipFile, member: str) -> Iterator[IO[bytes]]:
    try:
        with archive.open(member) as file:
            yield file
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # RuntimeError: a password, or an odd method
        raise InvalidInput(f"{member} cannot be unpacked ({error}).") from error


def unpack(archive: ZipFile, members: Iterable[str], folder: Path) -> list[Path]:
    """Visible members have no `..`, so none can leave the folder."""
    paths = []
    for member in members:
        paths.append(path := folder / member.replace("\\", "/").lstrip("/"))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            raise InvalidInput(f"{member} lies in a folder that is also a file.") from None
        with open_member(archive, member) as packed, path.open("wb") as file:
            shutil.copyfileobj(packed, file)
    return paths


def safe_name(name: str) -> str:
    """A source's or a class's name, fit to be one part of a path on any system."""
    escaped = "".join(quote(each, safe="") if each in '/\\:*?"<>|' else each for each in name)
    return "%2E" + escaped[1:] if escaped.startswith(".") else escaped


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self.pieces.append(bytes(content))
        return len(content)

    def drain(self) -> bytes:
        pieces, self.pieces = self.pieces, []
        return b"".join(pieces)


def zip_stream(members: Iterable[Member]) -> Iterator[bytes]:
    pipe = _Pipe()
    with ZipFile(pipe, "w") as archive:
        for number, (name, content) in enumerate(members):
            entry = ZipInfo(name)
            entry.external_attr = (0o40755 if entry.is_dir() else 0o100644) << 16
            archive.writestr(entry, content, ZIP_DEFLATED if isinstance(content, str) else ZIP_STORED)
            if isinstance(content, bytes) or number % 100 == 0:
                yield pipe.drain()
    yield pipe.drain()
