"""The tile grid.

The plane is divided into square cells, one stride wide and anchored at zero, so that every cloud in one
coordinate system shares a grid. Each cell that holds a point makes a tile: the cell, grown by half the
overlap on each side.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextlabel.errors import InvalidInput
from nextlabel.geometry.arrays import Floats, Ints, Mask

DEFAULT_TILE_SIZE = 12.8
MAX_TILE_SIZE = 10_000.0
MAX_CELL = 2**30
_OBJECTS_PER_TILE_SIDE = 3.2


@dataclass(frozen=True)
class Tiling:
    size: float = DEFAULT_TILE_SIZE
    overlap: float = DEFAULT_TILE_SIZE / 4

    def __post_init__(self) -> None:
        if not 0 <= self.overlap <= 0.75 * self.size or self.size <= 0:
            raise InvalidInput(
                f"The overlap must be from 0 to three quarters of the tile size, {self.size:g} m, "
                f"not {self.overlap:g} m."
            )

    @classmethod
    def for_sizes(
        cls, class_sizes: Sequence[Sequence[float] | None], size: float | None = None, overlap: float | None = None
    ) -> Self:
        """Fill in what was left open, so that the longest class fits a tile about three times."""
        if size is None:
            default_length = DEFAULT_TILE_SIZE / _OBJECTS_PER_TILE_SIDE
            lengths = [default_length if each is None else max(each[:2]) for each in class_sizes]
            size = max(min(round(_OBJECTS_PER_TILE_SIDE * max(lengths), 1), MAX_TILE_SIZE), 1.0, 2 * (overlap or 0))
        return cls(size, size / 4 if overlap is None else overlap)

    @property
    def stride(self) -> float:
        return self.size - self.overlap

    @property
    def margin(self) -> float:
        """How far beyond its edge a task shows points and objects."""
        return self.size / 4

    def centres(self, cells: Ints) -> Floats:
        return (cells + 0.5) * self.stride

    def holds(self, offsets: Floats) -> Mask:
        """Whether (..., 2 or more) offsets from a tile's origin are inside the tile."""
        return np.maximum(np.abs(offsets[..., 0]), np.abs(offsets[..., 1])) <= self.size / 2


def cell_keys(cells: Ints) -> Ints:
    """One sortable number for each (..., 2) cell."""
    return (cells[..., 0].astype(np.int64) << 32) + cells[..., 1]


def neighbourhood(rings: int) -> Ints:
    """The (n, 2) steps to a cell itself and to `rings` rings of cells around it."""
    return np.indices((2 * rings + 1,) * 2).reshape(2, -1).T - rings


def find_cells(cells: Ints, wanted: Ints) -> Ints:
    """The row of sorted `cells` that equals each (..., 2) wanted cell, or -1."""
    keys, wanted_keys = cell_keys(cells), cell_keys(wanted)
    rows = np.searchsorted(keys, wanted_keys).clip(max=len(keys) - 1)
    return np.where(keys[rows] == wanted_keys, rows, -1)
