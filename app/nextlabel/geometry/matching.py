"""Which boxes are the same object. Only neighbours are compared, so cost follows the number of boxes."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from nextlabel.geometry.arrays import Floats, Ints, run_starts
from nextlabel.geometry.boxes import Objects, iou_3d, radii

SAME_OBJECT_IOU = 0.5
MIN_MATCHED_SIZE = 0.01
_PAIRS_PER_BLOCK = 50_000


def within(centres: Floats, reach: Floats | float, others: Floats) -> tuple[Ints, Ints]:
    """Pairs (i, j), sorted, where others[j] lies in the square of half-side `reach` around centres[i]."""
    if not len(centres) or not len(others):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    found: Any = KDTree(others[:, :2]).query_ball_point(centres[:, :2], reach, p=np.inf, return_sorted=True)
    rows = np.repeat(np.arange(len(centres)), [len(near) for near in found])
    return rows, np.fromiter((j for near in found for j in near), np.intp, len(rows))


def overlapping(a: Floats, b: Floats, threshold: float) -> tuple[Ints, Ints, Floats]:
    """Pairs (i, j), sorted, whose 3D IoU is at least `threshold` (above 0), and that IoU."""
    if not len(a) or not len(b):
        return np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)
    # Two boxes that touch are within twice the larger one's radius.
    i, j = within(a, 2 * radii(a), b)
    j_back, i_back = within(b, 2 * radii(b), a)
    pairs = np.sort(np.append(i * len(b) + j, i_back * len(b) + j_back))
    i, j = np.divmod(pairs[run_starts(pairs)], len(b))
    close = np.hypot(*(a[i, :2] - b[j, :2]).T) < radii(a)[i] + radii(b)[j]
    i, j = i[close], j[close]
    iou = np.empty(len(i))
    for start in range(0, len(i), _PAIRS_PER_BLOCK):
        block = slice(start, start + _PAIRS_PER_BLOCK)
        iou[block] = iou_3d(a[i[block]], b[j[block]])
    enough = iou >= threshold
    return i[enough], j[enough], iou[enough]


def match_objects(drawn: Objects, existing: Objects) -> Ints:
    """For each drawn box, the existing object that it repeats, or -1.

    Matches are one to one, within a class, and maximise the total IoU. Drawn boxes are never matched to
    each other, because real objects such as trees overlap.
    """
    i, j, iou = overlapping(_solid(drawn.boxes), _solid(existing.boxes), SAME_OBJECT_IOU)
    same = drawn.classes[i] == existing.classes[j]
    if not same.any():
        return np.full(len(drawn), -1, np.intp)
    # Each drawn box also gets a column of its own that means "new", so a full matching always exists.
    own = np.arange(len(drawn))
    costs = csr_array(
        (
            np.concatenate([2 - iou[same], np.full(len(drawn), 2.0)]),
            (np.concatenate([i[same], own]), np.concatenate([j[same], own + len(existing)])),
        ),
        shape=(len(drawn), len(existing) + len(drawn)),
    )
    _, columns = min_weight_full_bipartite_matching(costs)
    return np.where(columns < len(existing), columns, -1)


def _solid(boxes: Floats) -> Floats:
    """The extent of a point or two has no volume, and would not even match itself."""
    return np.maximum(boxes, [-np.inf] * 3 + [MIN_MATCHED_SIZE] * 3 + [-np.inf])


def suppress(boxes: Floats, scores: Floats, threshold: float) -> Ints:
    """Rotated non-maximum suppression: for each box, the kept box that stands for it (itself, if kept)."""
    i, j, _ = overlapping(boxes, boxes, threshold)
    bounds = np.searchsorted(i, np.arange(len(boxes) + 1))
    keeper = np.full(len(boxes), -1, np.intp)
    for row in np.argsort(-scores, kind="stable"):
        if keeper[row] < 0:
            rivals = j[bounds[row] : bounds[row + 1]]
            keeper[rivals[keeper[rivals] < 0]] = row
            keeper[row] = row
    return keeper
