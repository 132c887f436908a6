"""A drive that comes as images: one, or a zip of them in natural order."""

import io
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZipFile

from PIL import Image

from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.formats.archives import members_of, open_member, open_zip
from nextlabel.formats.footage import Shot
from nextlabel.formats.images import SUFFIXES, read_image

MAX_IMAGE_BYTES = 256 * 2**20
ASSUMED_RATE = 10.0
_UNIX_TIME = re.compile(r"(?<!\d)([12]\d{9})\.?(\d{0,9})(?!\d)")
_CALENDAR_TIME = re.compile(r"20[0-3]\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d")  # 2024013109..., not the year 2034
_NAMES_LISTED = 3


class SingleImage:
    expected_frames: int | None = 1

    def __init__(self, path: Path, name: str) -> None:
        self._path, self.name = path, name
        self.notes: list[str] = []

    def shots(self) -> Iterator[Shot]:
        [picture] = self.fetch([(0, None)])
        yield Shot(0, 0.0, lambda: picture, lambda: None)

    def fetch(self, frames: Iterable[tuple[int, Any]]) -> Iterator[Image.Image]:
        for _ in frames:
            with self._path.open("rb") as file:
                yield read_image(file, self.name)


class ZippedImages:
    """Times come from Unix times in the names, or else from EXIF, or else are assumed."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self.name = path, name
        self.notes: list[str] = []
        with open_zip(path, name) as archive:
            self._members = sorted(members_of(archive, SUFFIXES, name), key=_natural)
        if not self._members:
            raise InvalidInput(f"{name} holds no images ({', '.join(SUFFIXES)}).")
        self.expected_frames: int | None = len(self._members)

    def shots(self) -> Iterator[Shot]:
        named_times = [_time_in_name(member) for member in self._members]
        has_named_times = None not in named_times
        problems, guessed = [], 0
        start, time = None, -1 / ASSUMED_RATE
        with open_zip(self._path, self.name) as archive:
            for number, member in enumerate(self._members):
                try:
                    picture = _read_member(archive, member)
                except TooLarge:
                    raise
                except InvalidInput as error:
                    problems.append(str(error))
                    continue
                stamp = named_times[number] if has_named_times else picture.info["taken_at"]
                if stamp is None:
                    time, guessed = time + 1 / ASSUMED_RATE, guessed + 1
                else:
                    start = stamp - time - 1 / ASSUMED_RATE if start is None else start
                    time = stamp - start
                yield Shot(number, round(time, 6), partial(_same, picture), partial(_same, member))
        if len(problems) == len(self._members):
            raise InvalidInput(f"No image in {self.name} can be read. {problems[0]}")
        if problems:
            self.notes.append(
                f"{self.name}: {len(problems):,} images were left out. {' '.join(problems[:_NAMES_LISTED])}"
            )
        if guessed:
            self.notes.append(f"{self.name}: {guessed:,} images have no time, so {ASSUMED_RATE:g} a second is assumed.")

    @cached_property
    def _archive(self) -> ZipFile:
        """It stays open, as listing a long drive takes far longer than reading one of its frames."""
        return ZipFile(self._path)

    def fetch(self, frames: Iterable[tuple[int, Any]]) -> Iterator[Image.Image]:
        return (_read_member(self._archive, member) for _, member in frames)


def _same(value: Any) -> Any:
    return value


def _read_member(archive: ZipFile, member: str) -> Image.Image:
    if archive.getinfo(member).file_size > MAX_IMAGE_BYTES:
        raise TooLarge(f"{member} unpacks to more than the limit of {MAX_IMAGE_BYTES:,} bytes.")
    with open_member(archive, member) as file:
        content = file.read(MAX_IMAGE_BYTES)
    return read_image(io.BytesIO(content), member)


def _natural(member: str) -> tuple[list[tuple[str, int]], str]:
    """frame2 before frame10. The decimals of a Unix time are a fraction, not a count."""
    padded = _UNIX_TIME.sub(lambda found: found[1] + found[2].ljust(9, "0"), member.casefold())
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,30})", padded)], member


def _time_in_name(member: str) -> float | None:
    """Seconds, or milli-, micro- or nanoseconds, since 1970."""
    found = _UNIX_TIME.search(PurePosixPath(member).stem)
    return float(f"{found[1]}.{found[2]}0") if found and not _CALENDAR_TIME.fullmatch(found[1]) else None
