"""A drive: the file as it was uploaded, and an index of the frames that were taken from it."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Self

from PIL import Image

from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.formats import images, video
from nextlabel.formats.footage import Footage, sampled
from nextlabel.formats.stills import SingleImage, ZippedImages

SUFFIXES = (*video.SUFFIXES, ".zip", *images.SUFFIXES)
DEFAULT_VIDEO_RATE = 2.0
MAX_FRAMES_PER_DRIVE = 1_000_000


def is_video(name: str) -> bool:
    return PurePath(name).suffix.lower() in video.SUFFIXES


def open_footage(path: Path, name: str | None = None) -> Footage:
    """`name` tells the kind of file, and is what messages call it."""
    name = name or path.name
    suffix = PurePath(name).suffix.lower()
    if suffix not in SUFFIXES:
        raise InvalidInput(f"{name} is not a kind of file that can be read: use {', '.join(SUFFIXES)}.")
    reader = video.Video if is_video(name) else ZippedImages if suffix == ".zip" else SingleImage
    return reader(path, name)


@dataclass(frozen=True)
class DriveIndex:
    numbers: list[int]
    times: list[float]
    addresses: list[Any]
    length: int  # of the whole file, in frames

    @classmethod
    def read(cls, footage: Footage, rate: float, report: Callable[[float], None] = lambda done: None) -> Self:
        """Go through the footage once, taking `rate` frames a second, or all of them at 0."""
        numbers: list[int] = []
        times, addresses = [], []
        length, disordered, latest = 0, 0, -1.0

        def watched() -> Iterator[Any]:
            nonlocal length, disordered, latest
            for shot in footage.shots():
                disordered += length > 0 and shot.time <= latest
                length, latest = shot.number + 1, shot.time
                report(min(length / (footage.expected_frames or length + 1000), 1))
                yield shot

        for shot in sampled(watched(), rate):
            if len(numbers) == MAX_FRAMES_PER_DRIVE:
                raise TooLarge(f"{footage.name} gives more than the limit of {MAX_FRAMES_PER_DRIVE:,} frames.")
            numbers.append(shot.number)
            times.append(round(shot.time, 6))
            addresses.append(shot.address())
        if disordered:
            footage.notes.append(
                f"{footage.name}: {disordered:,} time stamps repeat or run backward. The frames stay in file order."
            )
        return cls(numbers, times, addresses, length)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self)))

    def __len__(self) -> int:
        return len(self.numbers)

    def pictures(self, footage: Footage, ordinal: int | None = None) -> Iterator[Image.Image]:
        """Of every frame taken, or of one."""
        taken = slice(None) if ordinal is None else slice(ordinal, ordinal + 1)
        return footage.fetch(zip(self.numbers[taken], self.addresses[taken], strict=True))
