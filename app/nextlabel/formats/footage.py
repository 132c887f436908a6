"""What videos and sets of images have in common."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from PIL import Image


@dataclass(frozen=True)
class Shot:
    """One frame. Making its picture costs more than reaching it, so that waits until it is asked for."""

    number: int  # from 0, counting every frame of the file
    time: float  # seconds from the first frame
    picture: Callable[[], Image.Image]
    address: Callable[[], Any]  # JSON with which `Footage.fetch` finds it again


class Footage(Protocol):
    name: str
    expected_frames: int | None
    notes: list[str]  # what was skipped or assumed, once `shots` has run out

    def shots(self) -> Iterator[Shot]: ...

    def fetch(self, frames: Iterable[tuple[int, Any]]) -> Iterator[Image.Image]:
        """The pictures of some (number, address) pairs, in order."""


def sampled(shots: Iterable[Shot], rate: float) -> Iterator[Shot]:
    """The first frame in each 1 / `rate` seconds. A rate of 0 takes them all."""
    last, latest, clock, step = None, None, 0.0, 0.0
    for shot in shots:
        if latest is not None:
            # A stuck or rewound clock must not hide the frames after it.
            step = shot.time - latest if shot.time > latest else step
            clock += step
        latest = shot.time
        slot = math.floor(clock * rate + 1e-6)
        if not rate or not step or slot != last:
            yield shot
        last = slot
