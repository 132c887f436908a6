"""Liang et al. (2022): furthest-first on the sum of feature, map and time distance, each from 0 to 1."""

from collections.abc import Callable

import numpy as np

from nextlabel.choices import Metric
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.selection.furthest_first import core_set, furthest_first
from nextlabel.selection.pool import Options, Picks, Pool
from nextlabel.selection.space import Space, gaps, snap

_METRES, _SECONDS = 50.0, 10.0  # at which a distance reaches 1 - 1/e


class _PlacedSpace(Space):
    """A point is an embedding followed by its place. Items of different sites are as far apart as can be."""

    def __init__(self, embeddings: Floats, metric: Metric, places: Floats) -> None:
        super().__init__(embeddings, metric)
        self._places = places

    def points(self, rows: Ints | slice) -> Floats:
        return np.hstack([super().points(rows), self._places[rows]])

    def _total(self, feature_gaps: Floats, a: Floats, b: Floats) -> Floats:
        site, x, y, time = (a[:, column, None] - b[:, column] for column in range(-4, 0))
        near = (np.exp(-np.hypot(x, y) / _METRES) + np.exp(-np.abs(time) / _SECONDS)) * (site == 0)
        features = np.sqrt(feature_gaps / (a.shape[1] - 5)) if self.metric == Metric.EUCLIDEAN else feature_gaps / 4
        return snap((features + 2 - near) / 3)

    def nearest_gaps(self, points: Floats, centres: Floats) -> Floats:
        return np.asarray(self._total(gaps(points[:, :-4], centres[:, :-4]), points, centres).min(axis=1))

    def gaps_among(self, points: Floats) -> Callable[[int], Floats]:
        features = super().gaps_among(np.ascontiguousarray(points[:, :-4]))
        return lambda row: self._total(features(row)[:, None], points, points[row : row + 1])[:, 0]

    def distances(self, gap: Floats) -> Floats:
        return gap


def spatiotemporal(pool: Pool, n: int, options: Options) -> Picks:
    places = pool.inputs.get("places")
    if places is None:
        places = np.zeros((len(pool.labelled), 4))
        places[:, 0], places[:, 3] = 0 if pool.drives is None else pool.drives, pool.inputs.get("times", 0)
    space = _PlacedSpace(pool.inputs["embeddings"], options.metric, places)
    if pool.labelled.any():
        return furthest_first(space, pool.candidates, np.flatnonzero(pool.labelled), n)
    first = core_set(pool, 1, options).rows
    rest = furthest_first(space, pool.without(first).candidates, first, n - 1)
    return Picks(np.append(first, rest.rows), np.append(1.0, rest.scores))
