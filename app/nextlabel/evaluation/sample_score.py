"""A score with an interval, from a random sample of tiles or frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextlabel.evaluation.accuracy import accuracy
from nextlabel.evaluation.average_precision import HIT_IOU, average_precision
from nextlabel.evaluation.score import Score
from nextlabel.geometry.arrays import Ints
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.detections import Detections
from nextlabel.geometry.matching import overlapping

_Z = 1.645
_INNER_SHARE = 0.45


@dataclass(frozen=True)
class SampleScore(Score):
    """`low` and `high` are a 90% interval for `mean`."""

    low: float
    high: float
    items: int


def _wilson(share: float, count: float) -> tuple[float, float]:
    centre, half = share + _Z**2 / (2 * count), _Z * (share * (1 - share) / count + (_Z / (2 * count)) ** 2) ** 0.5
    return max((centre - half) / (1 + _Z**2 / count), 0), min((centre + half) / (1 + _Z**2 / count), 1)


def sample_accuracy(predicted: Ints, labels: Ints, classes: Sequence[str]) -> SampleScore:
    score = accuracy(predicted, labels, classes)
    return SampleScore(score.mean, score.by_class, *_wilson(score.mean or 0, len(labels)), len(labels))


def sample_average_precision(
    tiles: Sequence[tuple[Detections, Objects]], tile_size: float, classes: Sequence[str]
) -> SampleScore:
    """Boxes are from their tile's origin. AP varies about as a share of the objects does (Boyd et al. 2013).

    Near a tile's edge, a detection may be of an object that the tile was not asked for, so nothing counts there.
    """
    judged = []
    for found, truth in tiles:
        inner, inside = (np.abs(each.boxes[:, :2]).max(axis=1) <= _INNER_SHARE * tile_size for each in (found, truth))
        inner[overlapping(found.boxes, truth.boxes, HIT_IOU)[0]] = True
        judged.append((found[inner], Objects(truth.boxes, truth.classes, truth.ignore | ~inside)))
    score, every = average_precision(judged, classes), Objects.join([truth for _, truth in judged])
    if score.mean is None:
        return SampleScore(None, {}, 0, 1, len(tiles))
    counts = dict(zip(classes, np.bincount(every.classes[~every.ignore], minlength=len(classes)).tolist(), strict=True))
    misses = np.array([np.subtract(_wilson(value, counts[name]), value) for name, value in score.by_class.items()])
    below, above = (np.linalg.norm(misses, axis=0) / len(misses)).tolist()
    return SampleScore(score.mean, score.by_class, max(score.mean - below, 0), min(score.mean + above, 1), len(tiles))
