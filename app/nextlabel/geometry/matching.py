"""Which boxes are the same object. Only neighbours are compared, so cost follows the number of boxes."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.geometry.boxes import Objects, iou_3d, radii

SAME_OBJECT_IOU = 0.5
MIN_MATCHED_SIZE = 0.01
_CENTRES_PER_BLOCK = 4096


def _pairs_within(centres: Floats, reach: Floats | float, others: Floats) -> Iterator[Ints]:
    """`within`, as (2, n) arrays for a block of centres at a time."""
    yield np.empty((2, 0), np.intp)
    if len(centres) and len(others):
        tree, reaches = KDTree(others[:, :2]), np.broadcast_to(reach, len(centres))
        for rows in np.split(np.arange(len(centres)), range(_CENTRES_PER_BLOCK, len(centres), _CENTRES_PER_BLOCK)):
            found: Any = tree.query_ball_point(centres[rows, :2], reaches[rows], p=np.inf, return_sorted=True)
            yield np.stack([rows.repeat(list(map(len, found))), np.fromiter(chain.from_iterable(found), np.intp)])


def within(centres: Floats, reach: Floats | float, others: Floats) -> tuple[Ints, Ints]:
    """Pairs (i, j), sorted, where others[j] lies in the square of half-side `reach` around centres[i]."""
    i, j = np.hstack(list(_pairs_within(centres, reach, others)))
    return i, j


def _overlapping_smaller(a: Floats, b: Floats, threshold: float, is_as_large: np.ufunc) -> Floats:
    """Rows of i, j and IoU. A box touches a smaller one only within twice its own radius."""
    radii_a, radii_b, found = radii(a), radii(b), []
    for i, j in _pairs_within(a, 2 * radii_a, b):
        close = is_as_large(radii_a[i], radii_b[j]) & (np.hypot(*(a[i, :2] - b[j, :2]).T) < radii_a[i] + radii_b[j])
        iou = iou_3d(a[i[close]], b[j[close]])
        found.append(np.column_stack([i[close], j[close], iou])[iou >= threshold])
    return np.concatenate(found)


def overlapping(a: Floats, b: Floats, threshold: float) -> tuple[Ints, Ints, Floats]:
    """Pairs (i, j), sorted, whose 3D IoU is at least `threshold` (above 0), and that IoU."""
    if not len(a) or not len(b):
        return np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)
    back = _overlapping_smaller(b, a, threshold, np.greater)[:, [1, 0, 2]]
    i, j, iou = np.vstack([_overlapping_smaller(a, b, threshold, np.greater_equal), back]).T
    order = np.lexsort((j, i))
    return i[order].astype(np.intp), j[order].astype(np.intp), iou[order]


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
