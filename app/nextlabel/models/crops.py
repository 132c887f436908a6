"""The points around a proposed box, in that box's own frame.

The frame is centred on the box and turned with it. Its unit is the root of the footprint's area across, and
the box's height up, so that a person and a building look equally large. Neither changes an IoU.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints, rotate
from nextlabel.geometry.boxes import Objects

POINTS = 96
_CONTEXT = 0.75  # how far beyond its sides a crop reaches
_CLOSE = 0.15
_BOXES_PER_BLOCK = 128


@dataclass(frozen=True)
class Crops:
    points: Floats  # (n, POINTS, 5): x, y, z, intensity, and 1 where the slot is filled
    boxes: Floats  # (n, 7) the proposals, in their tiles' levelled frames

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Ints | slice) -> "Crops":
        return Crops(self.points[rows], self.boxes[rows])

    def mirrored(self, signs: Floats) -> "Crops":
        """With x and y multiplied by (2,) or (n, 2) signs."""
        points = self.points.copy()
        points[..., :2] *= signs[..., None, :]
        return Crops(points, self.boxes)


def units_of(boxes: Floats) -> Floats:
    across = np.sqrt(boxes[:, 3] * boxes[:, 4])
    return np.column_stack([across, across, boxes[:, 5]])


def crop(points: Floats, boxes: Floats) -> Crops:
    """Where there are too many points, those in the box are likelier to stay than those around it."""
    cropped = np.zeros((len(boxes), POINTS, 5), np.float32)
    luck = (np.arange(len(points), dtype=np.float32) * np.float32(0.618034)) % 1
    for start in range(0, len(boxes), _BOXES_PER_BLOCK):
        block = boxes[start : start + _BOXES_PER_BLOCK].astype(np.float32)
        units = units_of(block)
        x, y = ((points[:, axis] - block[:, axis, None]) / units[:, :1] for axis in (0, 1))
        cos, sin = np.cos(block[:, 6:]), np.sin(block[:, 6:])
        x, y = cos * x + sin * y, cos * y - sin * x
        half = block[:, 3:5] / units[:, :2] / 2
        outside = np.maximum(np.abs(x) - half[:, :1], np.abs(y) - half[:, 1:])
        rows, near = np.nonzero(outside < _CONTEXT)
        z = (points[near, 2] - block[rows, 2]) / units[rows, 2]
        close = (outside[rows, near] < _CLOSE) & ((z > -0.38) & (z < 0.65))
        order = np.argsort(rows + luck[near] * np.where(close, 0.3, 0.9))
        slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
        kept, slots = order[slots < POINTS], slots[slots < POINTS]
        rows, near = rows[kept], near[kept]
        cropped[start + rows, slots] = np.column_stack(
            [x[rows, near], y[rows, near], z[kept].clip(-3, 3), points[near, 3], np.ones(len(rows))]
        )
    return Crops(cropped, boxes)


def corrections(boxes: Floats, targets: Floats) -> Floats:
    """What `corrected` must be given to turn `boxes` into `targets`, the shorter way round."""
    offsets = targets[:, :3] - boxes[:, :3]
    offsets[:, :2] = rotate(offsets[:, :2], -boxes[:, 6])
    turn = (targets[:, 6] - boxes[:, 6] + np.pi / 2) % np.pi - np.pi / 2
    growth = np.log(np.maximum(targets[:, 3:6] / boxes[:, 3:6], 0.01))
    return np.column_stack([offsets / units_of(boxes), growth, turn])


def corrected(boxes: Floats, changes: Floats) -> Floats:
    offsets = changes[:, :3] * units_of(boxes)
    offsets[:, :2] = rotate(offsets[:, :2], boxes[:, 6])
    sizes = boxes[:, 3:6] * np.exp(changes[:, 3:6].clip(-3, 3))
    return np.column_stack([boxes[:, :3] + offsets, sizes, boxes[:, 6] + changes[:, 6]])


def nearest_objects(boxes: Floats, objects: Objects) -> Ints:
    """For each box, the object whose centre is nearest, if the box's is within half a length of it, or -1."""
    if not len(objects):
        return np.full(len(boxes), -1)
    gaps = np.linalg.norm(boxes[:, None, :2] - objects.boxes[:, :2], axis=2)
    nearest = gaps.argmin(axis=1)
    return np.where(gaps.min(axis=1) < np.maximum(objects.boxes[nearest, 3:5].max(axis=1), 1) / 2, nearest, -1)
