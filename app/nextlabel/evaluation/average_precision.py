"""AP50: average precision at a 3D IoU of 0.5, on whole clouds."""

from collections.abc import Iterable, Sequence

import numpy as np

from nextlabel.evaluation.score import Score
from nextlabel.geometry.arrays import Floats, Mask
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.detections import Detections
from nextlabel.geometry.matching import overlapping

HIT_IOU = 0.5


def average_precision(clouds: Iterable[tuple[Detections, Objects]], class_names: Sequence[str]) -> Score:
    """The area under the interpolated precision-recall curve, at every recall (as in Pascal VOC 2010)."""
    outcomes = [np.empty((0, 3))]
    totals = np.zeros(len(class_names), np.intp)
    for found, truth in clouds:
        hit, counted = _judge(found, truth)
        outcomes.append(np.column_stack([found.classes, found.scores, hit])[counted])
        totals += np.bincount(truth.classes[~truth.ignore], minlength=len(class_names))
    classes, scores, hits = np.concatenate(outcomes).T
    by_class = {
        name: _area(scores[classes == index], hits[classes == index], int(totals[index]))
        for index, name in enumerate(class_names)
        if totals[index]
    }
    return Score(float(np.mean(list(by_class.values()))) if by_class else None, by_class)


def _judge(found: Detections, truth: Objects) -> tuple[Mask, Mask]:
    """Which detections hit an object, and which count at all: one on an `ignore` box does not."""
    i, j, iou = overlapping(found.boxes, truth.boxes, HIT_IOU)
    same = found.classes[i] == truth.classes[j]
    i, j, iou = i[same], j[same], iou[same]
    hit, excused = np.zeros((2, len(found)), bool)
    excused[i[truth.ignore[j]]] = True
    taken = truth.ignore.copy()
    for pair in np.lexsort((-iou, i, -found.scores[i])):
        if not hit[i[pair]] and not taken[j[pair]]:
            hit[i[pair]] = taken[j[pair]] = True
    return hit, hit | ~excused


def _area(scores: Floats, hits: Floats, total: int) -> float:
    hits = hits[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ hits / total)
