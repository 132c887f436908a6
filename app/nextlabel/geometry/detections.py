"""Predicted boxes, and how those of overlapping tiles become one set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints, Mask
from nextlabel.geometry.boxes import Objects, iou_3d
from nextlabel.geometry.matching import suppress

_NMS_IOU = 0.2
_VOTE_IOU = 0.4


@dataclass(frozen=True)
class Detections:
    boxes: Floats  # (n, 7)
    probabilities: Floats  # (n, classes + 1), a softmax whose last column is background

    @classmethod
    def join(cls, parts: Sequence["Detections"]) -> "Detections":
        return cls(
            np.concatenate([part.boxes for part in parts]), np.concatenate([part.probabilities for part in parts])
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Ints | Mask) -> "Detections":
        return Detections(self.boxes[rows], self.probabilities[rows])

    def as_objects(self) -> Objects:
        return Objects(self.boxes, self.classes, np.zeros(len(self), bool))

    @cached_property
    def classes(self) -> Ints:
        return np.asarray(self.probabilities[:, :-1].argmax(axis=1))

    @cached_property
    def scores(self) -> Floats:
        return np.asarray(self.probabilities[:, :-1].max(axis=1))


def merge_detections(found: Detections, trust: Floats) -> tuple[Detections, Mask]:
    """Rotated NMS, in which the suppressed boxes that agree with a kept one vote on its shape. Also which are kept.

    trust: (n,) weights in (0, 1], low where a tile's edge cut the view.
    """
    weights = found.scores * trust
    keeper = suppress(found.boxes, weights, _NMS_IOU)
    leaders = found.boxes[keeper]
    kept = keeper == np.arange(len(found))
    votes = weights**2 * (kept | (iou_3d(found.boxes, leaders) >= _VOTE_IOU))

    # The same footprint can be written a quarter turn round, with length and width swapped.
    differences = found.boxes - leaders
    quarters = np.round(differences[:, 6] / (np.pi / 2))
    differences[:, 6] -= quarters * np.pi / 2
    swapped = quarters % 2 == 1
    differences[swapped, 3:5] = found.boxes[swapped][:, [4, 3]] - leaders[swapped, 3:5]
    pull = np.zeros_like(found.boxes)
    np.add.at(pull, keeper, differences * votes[:, None])
    total = np.bincount(keeper, votes, len(found))
    return Detections(found.boxes[kept] + pull[kept] / total[kept, None], found.probabilities[kept]), kept
