"""Distances between embeddings, as matrix products."""

import copy
from collections.abc import Callable, Iterator

import numpy as np

from nextlabel.choices import Metric
from nextlabel.geometry.arrays import Floats, Ints

ROWS_PER_BLOCK = 512
_HELD_NUMBERS = 2**25
# BLAS can round two copies of one row differently. Gaps this close to each other count as a tie.
_RESOLUTION = 2.0**-40


class Space:
    """Embeddings placed so that, under any metric, distance rises with the squared Euclidean `gap`.

    Under cosine and correlation, rows become unit vectors. Those with no direction (zero or constant rows)
    share an axis of their own: at distance 0 from each other, and 1 from everything else.
    Rows are converted to float64 a block at a time, so the pool is never copied.
    """

    def __init__(self, embeddings: Floats, metric: Metric) -> None:
        self._embeddings, self.metric = embeddings, metric
        self._origin, self._scale, self._is_placed = np.zeros(0), 1.0, False
        if metric == Metric.EUCLIDEAN:
            low, high = embeddings.min(axis=0).astype(float), embeddings.max(axis=0).astype(float)
            self._origin = np.append((low + high) / 2, 0)
            self._scale = 2.0 ** np.frexp((high - low).max())[1]

    def points(self, rows: Ints | slice) -> Floats:
        return self._embeddings[rows] if self._is_placed else self.place(self._embeddings[rows])

    def place(self, vectors: Floats) -> Floats:
        points = np.empty((len(vectors), vectors.shape[1] + 1))
        points[:, :-1], points[:, -1] = vectors, 0
        if self.metric == Metric.EUCLIDEAN:
            points -= self._origin
            points *= 1 / self._scale
            return points
        if self.metric == Metric.CORRELATION:
            points -= (points.sum(axis=1) / vectors.shape[1])[:, None]
            points[:, -1] = 0
        lengths = np.sqrt(squared_lengths(points))
        # Rounding can leave a constant row a hair away from zero.
        flat = lengths <= _RESOLUTION * np.abs(vectors[:, 0].astype(float))
        points *= (~flat / np.where(flat, 1, lengths))[:, None]
        points[flat, -1] = 1
        return points

    def blocks(self, rows: Ints) -> Iterator[Floats]:
        """For ascending rows."""
        for start in range(0, len(rows), ROWS_PER_BLOCK):
            some = rows[start : start + ROWS_PER_BLOCK]
            yield self.points(slice(some[0], some[-1] + 1) if some[-1] - some[0] == len(some) - 1 else some)

    def placed(self, rows: Ints) -> Floats:
        """As `points`, for many ascending rows."""
        return np.concatenate(list(self.blocks(rows)))

    def held(self, rows: Ints) -> tuple["Space", Ints]:
        """For many passes over some rows: a space that keeps them placed, if they are few, and their rows in it."""
        if len(rows) * self._embeddings.shape[1] > _HELD_NUMBERS:
            return self, rows
        held = copy.copy(self)
        held._embeddings, held._is_placed = self.placed(rows), True
        return held, np.arange(len(rows))

    def gaps_to(self, rows: Ints, centres: Floats) -> Floats:
        """(rows, centres) gaps."""
        return np.concatenate([gaps(points, centres) for points in self.blocks(rows)])

    def nearest_gaps(self, points: Floats, centres: Floats) -> Floats:
        """Each of the placed `points`' gap to the nearest centre."""
        products = centres @ points.T
        products -= squared_lengths(centres)[:, None] / 2
        return snap(squared_lengths(points) - 2 * products.max(axis=0))

    def gaps_among(self, points: Floats) -> Callable[[int], Floats]:
        """A function from one of the placed `points` to its gaps to all of them."""
        lengths = squared_lengths(points)
        return lambda row: snap(lengths + lengths[row] - 2 * (points @ points[row]))

    def distances(self, gap: Floats) -> Floats:
        """Gaps as distances under the metric."""
        return np.sqrt(gap) * self._scale if self.metric == Metric.EUCLIDEAN else gap / 2


def squared_lengths(points: Floats) -> Floats:
    return np.asarray(np.vecdot(points, points))


def gaps(points: Floats, others: Floats) -> Floats:
    return snap(squared_lengths(points)[:, None] + squared_lengths(others) - 2 * (points @ others.T))


def snap(gap: Floats) -> Floats:
    return np.asarray(np.maximum(np.rint(gap / _RESOLUTION), 0) * _RESOLUTION)
