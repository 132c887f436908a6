"""The detector's grid, derived from the tile size and the objects to find."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.boxes import Objects

_MIN_CELLS, _MAX_CELLS = 32, 128
_CELLS_ACROSS_NARROWEST_CLASS = 1.5


def cells_for(tile_size: float, declared_sizes: Sequence[Sequence[float] | None], voxel_size: float | None) -> int:
    if voxel_size is None:
        narrowest = min((min(size[:2]) for size in declared_sizes if size), default=math.inf)
        voxel_size = min(narrowest / _CELLS_ACROSS_NARROWEST_CLASS, tile_size / _MIN_CELLS)
    return min(max(8 * round(tile_size / voxel_size / 8), 8), _MAX_CELLS)


@dataclass(frozen=True)
class DetectorConfig:
    """Heights are metres above the local ground."""

    tile_size: float
    cells: int  # voxels along each side of a tile
    levels: int  # voxels from floor to ceiling
    floor: float
    ceiling: float
    class_sizes: list[list[float]]  # each class's typical length, width and height
    ensemble: int = 1

    @classmethod
    def fit(
        cls,
        tile_size: float,
        declared_sizes: Sequence[Sequence[float] | None],
        labelled: Objects,
        voxel_size: float | None = None,
        max_height: float | None = None,
    ) -> Self:
        """Each class's size is the declared one or, failing that, the median of its labelled boxes."""
        labelled = labelled[~labelled.ignore]
        usual = np.median(labelled.boxes[:, 3:6], axis=0) if len(labelled) else np.full(3, tile_size / 6)
        sizes = []
        for index, declared in enumerate(declared_sizes):
            drawn = labelled.boxes[labelled.classes == index, 3:6]
            sizes.append(list(declared or (np.median(drawn, axis=0) if len(drawn) else usual).tolist()))
        cells = cells_for(tile_size, declared_sizes, voxel_size)
        heights = [size[2] for size in sizes]
        tops = labelled.boxes[:, 2] + labelled.boxes[:, 5] / 2
        ceiling = max_height or 1.2 * max(*heights, float(np.quantile(tops, 0.98)) if len(tops) else 0)
        levels = 8 if ceiling < 6 * min(heights) else 16
        return cls(tile_size, cells, levels, -min(0.3 * min(heights), 1.0), ceiling, sizes)

    def suits(self, wanted: "DetectorConfig") -> bool:
        """Whether weights that were trained with this configuration can go on where `wanted` is called for."""
        same = ("tile_size", "cells", "levels", "classes", "ensemble")
        return all(getattr(self, name) == getattr(wanted, name) for name in same) and (
            0.7 < self.ceiling / wanted.ceiling < 1.4
        )

    @property
    def typical_size(self) -> Floats:
        return np.asarray(np.exp(np.log(self.class_sizes).mean(axis=0)))

    @property
    def classes(self) -> int:
        return len(self.class_sizes)

    @property
    def voxel_size(self) -> float:
        return self.tile_size / self.cells

    @property
    def knee(self) -> float:
        """Voxels grow taller above this height, so that one grid resolves both cars and buildings."""
        return 4 * min(size[2] for size in self.class_sizes)
