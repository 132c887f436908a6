"""Boxes are rows of `x y z length width height yaw`: centre, full sizes, radians from +x, z up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints, Mask, rotate
from nextlabel.geometry.tiling import Tiling

BOX_FIELDS = ("x", "y", "z", "length", "width", "height", "yaw")
_PAIRS_PER_BLOCK = 2048
_CORNER_SIGNS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / 2


@dataclass(frozen=True)
class Objects:
    """Labelled boxes. `ignore` ones neither train nor count in a score."""

    boxes: Floats  # (n, 7)
    classes: Ints  # (n,) indices into the project's classes
    ignore: Mask  # (n,)

    @classmethod
    def of(cls, boxes: Sequence[Sequence[float]], classes: Sequence[int], ignore: Sequence[bool]) -> Self:
        return cls(np.array(boxes, float).reshape(-1, 7), np.array(classes, np.intp), np.array(ignore, bool))

    @classmethod
    def join(cls, parts: Sequence["Objects"]) -> Self:
        parts = parts or [cls.of([], [], [])]
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.ignore for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Ints | Mask) -> "Objects":
        return Objects(self.boxes[rows], self.classes[rows], self.ignore[rows])

    def shown_by(self, origin: Floats, tiling: Tiling) -> "Objects":
        """Those that a tile's task asks for: the ones whose centre it holds."""
        return self[tiling.holds(self.boxes[:, :2] - origin[:2])]

    def with_boxes(self, boxes: Floats) -> "Objects":
        return Objects(boxes, self.classes, self.ignore)


def shifted(boxes: Floats, offset: Floats) -> Floats:
    """A float64 copy with `offset`, (3,) or (n, 3), added to the centres."""
    moved = boxes.astype(np.float64)
    moved[:, :3] += offset
    return moved


def radii(boxes: Floats) -> Floats:
    """Half the diagonal of each footprint."""
    return np.hypot(boxes[:, 3], boxes[:, 4]) / 2


def corners(boxes: Floats) -> Floats:
    """(n, 4, 2): each footprint, counter-clockwise."""
    return np.asarray(rotate(_CORNER_SIGNS * boxes[:, None, 3:5], boxes[:, 6:]) + boxes[:, None, :2])


def in_footprint(xy: Floats, boxes: Floats, slack: float = 0.0) -> Mask:
    """Whether (..., 2) positions lie over (..., 7) boxes; the two broadcast."""
    local = np.abs(rotate(xy - boxes[..., :2], -boxes[..., 6]))
    return (local[..., 0] <= boxes[..., 3] / 2 + slack) & (local[..., 1] <= boxes[..., 4] / 2 + slack)


def footprint_overlap(a: Floats, b: Floats) -> Floats:
    """The area that the footprints of a[i] and b[i] share.

    In b's frame, a's outline is cut wherever it crosses one of b's sides and then clamped into b. The
    clamped outline encloses exactly the intersection, with no special case for touching or parallel edges.
    """
    turned = rotate(_CORNER_SIGNS * a[:, None, 3:5], (a[:, 6] - b[:, 6])[:, None])
    turned += rotate(a[:, :2] - b[:, :2], -b[:, 6])[:, None]
    edges = np.roll(turned, -1, axis=1) - turned
    half = b[:, None, 3:5] / 2
    steps = np.where(np.abs(edges) < 1e-30, 1e-30, edges)
    cuts = np.concatenate([np.zeros_like(edges[..., :1]), (half - turned) / steps, (-half - turned) / steps], 2)
    cuts = np.sort(cuts.clip(0, 1), axis=2)
    outline = (turned[:, :, None] + cuts[..., None] * edges[:, :, None]).reshape(len(a), 20, 2)
    outline = outline.clip(-half, half)
    following = np.roll(outline, -1, axis=1)
    cross = outline[..., 0] * following[..., 1] - outline[..., 1] * following[..., 0]
    return np.asarray(cross.sum(axis=1) / 2).clip(min=0)


def iou_3d(a: Floats, b: Floats) -> Floats:
    """The 3D intersection over union of a[i] and b[i]."""
    top = np.minimum(a[:, 2] + a[:, 5] / 2, b[:, 2] + b[:, 5] / 2)
    bottom = np.maximum(a[:, 2] - a[:, 5] / 2, b[:, 2] - b[:, 5] / 2)
    shared = np.maximum(top - bottom, 0, dtype=float)
    for block in (slice(start, start + _PAIRS_PER_BLOCK) for start in range(0, len(a), _PAIRS_PER_BLOCK)):
        shared[block] *= footprint_overlap(a[block], b[block])
    union = a[:, 3:6].prod(axis=1) + b[:, 3:6].prod(axis=1) - shared
    return np.asarray(shared / np.maximum(union, 1e-30))
