"""What a one-pass strategy sees of consecutive frames of one drive."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from nextlabel.geometry.arrays import Floats


@dataclass(frozen=True)
class Frames:
    """`arrays` are named as in `Pool`, with one row per frame. A live stream gives one frame at a time."""

    count: int
    arrays: Mapping[str, NDArray[Any]]

    def __getitem__(self, name: str) -> Floats:
        return self.arrays[name].astype(float)

    def row(self, index: int) -> "Frames":
        return Frames(1, {name: values[index : index + 1] for name, values in self.arrays.items()})


Signal = Callable[[Frames], Floats]
"""A value for each of a drive's next frames. It may remember earlier frames, in constant memory, and gives
the same values however the drive is cut into calls."""

Factors = Callable[[Frames], list[Floats]]
"""Each frame's vector, as the factors of a Kronecker product, which is never built."""
