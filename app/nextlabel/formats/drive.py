"""A drive: the file as it was uploaded, and an index of the frames that were taken from it."""

import json
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Self

from PIL import Image

from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.formats import images, video
from nextlabel.formats.footage import Footage, sampled
from nextlabel.formats.stills import SingleImage, ZippedImages
from nextlabel.progress import Progress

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


def note_size(sizes: list[list[int]], ordinal: int, size: tuple[int, int]) -> None:
    if not sizes or sizes[-1][1:] != list(size):
        sizes.append([ordinal, *size])


@dataclass(frozen=True)
class DriveIndex:
    numbers: list[int]
    times: list[float]
    addresses: list[Any]
    length: int  # of the whole file, in frames
    sizes: list[list[int]]  # an ordinal, width and height wherever the size changes

    @classmethod
    def read(cls, footage: Footage, rate: float, report: Progress = lambda done: None) -> Self:
        """Go through the footage once, taking `rate` frames a second, or all of them at 0."""
        numbers: list[int] = []
        times, addresses = [], []
        sizes: list[list[int]] = []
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
            if not sizes or not is_video(footage.name):
                note_size(sizes, len(numbers), shot.picture().size)
            numbers.append(shot.number)
            times.append(round(shot.time, 6))
            addresses.append(shot.address())
        if disordered:
            footage.notes.append(
                f"{footage.name}: {disordered:,} time stamps repeat or run backward. The frames stay in file order."
            )
        return cls(numbers, times, addresses, length, sizes)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self)))

    def __len__(self) -> int:
        return len(self.numbers)

    def size_of(self, ordinal: int) -> tuple[int, int]:
        _, width, height = self.sizes[bisect(self.sizes, ordinal, key=lambda each: each[0]) - 1]
        return width, height

    def pictures(self, footage: Footage, ordinals: Sequence[int] | None = None) -> Iterator[Image.Image]:
        """Of every frame taken, or of some, in ascending order."""
        taken = range(len(self)) if ordinals is None else ordinals
        return footage.fetch((self.numbers[ordinal], self.addresses[ordinal]) for ordinal in taken)
