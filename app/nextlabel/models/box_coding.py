"""Boxes as the network writes them, relative to one cell of its map.

The channels are the centre's x and y from the cell, its height, the logarithms of the three sizes over
the typical ones, and the sine and cosine of twice the yaw. Doubling makes a box and its half turn, which
are the same box, the same target.
"""

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.models.config import DetectorConfig

MIRROR_SIGNS = (1, -1, 1, 1, 1, 1, -1, 1)  # what negating y does to each channel


def cell_centres(config: DetectorConfig, cells: Ints) -> Floats:
    """(..., 2) column and row to x and y."""
    return (cells + 0.5) * config.voxel_size - config.tile_size / 2


def _scales(config: DetectorConfig) -> tuple[Floats, Floats]:
    """The typical size, and the units of the centre. Both are shared by all classes."""
    typical = config.typical_size
    return typical, np.array([2 * config.voxel_size, 2 * config.voxel_size, typical[2] / 2])


def encode(config: DetectorConfig, boxes: Floats, cells: Ints) -> Floats:
    typical, unit = _scales(config)
    anchors = np.column_stack([cell_centres(config, cells), np.full(len(cells), typical[2] / 2)])
    turn = 2 * boxes[:, 6]
    sizes = np.log(np.maximum(boxes[:, 3:6] / typical, 0.01))
    return np.column_stack([(boxes[:, :3] - anchors) / unit, sizes, np.sin(turn), np.cos(turn)])


def decode(config: DetectorConfig, codes: Floats, cells: Ints) -> Floats:
    typical, unit = _scales(config)
    anchors = np.column_stack([cell_centres(config, cells), np.full(len(cells), typical[2] / 2)])
    sizes = typical * np.exp(codes[:, 3:6].clip(-5, 5))
    return np.column_stack([anchors + codes[:, :3] * unit, sizes, np.arctan2(codes[:, 6], codes[:, 7]) / 2])
