"""Distances between embeddings, as matrix products."""

from collections.abc import Callable, Iterator

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.selection.pool import Metric

ROWS_PER_BLOCK = 2048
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
        self._origin, self._scale = np.zeros(embeddings.shape[1]), 1.0
        if metric == Metric.EUCLIDEAN:
            low, high = embeddings.min(axis=0).astype(float), embeddings.max(axis=0).astype(float)
            self._origin = (low + high) / 2
            self._scale = 2.0 ** np.frexp((high - low).max())[1]

    def points(self, rows: Ints) -> Floats:
        return self.place(self._embeddings[rows])

    def place(self, vectors: Floats) -> Floats:
        points = np.zeros((len(vectors), vectors.shape[1] + 1))
        body = points[:, :-1]
        body[:] = vectors
        if self.metric == Metric.EUCLIDEAN:
            body -= self._origin
            points /= self._scale
            return points
        if self.metric == Metric.CORRELATION:
            body -= body[:, :1].copy()  # makes a constant row exactly zero
            body -= body.mean(axis=1, keepdims=True)
        lengths = np.sqrt(squared_lengths(points))
        points[lengths == 0, -1] = 1
        points /= np.where(lengths == 0, 1, lengths)[:, None]
        return points

    def blocks(self, rows: Ints) -> Iterator[Floats]:
        for start in range(0, len(rows), ROWS_PER_BLOCK):
            yield self.points(rows[start : start + ROWS_PER_BLOCK])

    def gaps_to(self, rows: Ints, centres: Floats) -> Floats:
        """(rows, centres) gaps."""
        return np.concatenate([gaps(points, centres) for points in self.blocks(rows)])

    def nearest_gaps(self, rows: Ints, centres: Floats) -> Floats:
        """Each row's gap to the nearest of the placed `centres`."""
        half_lengths = squared_lengths(centres) / 2
        nearest = []
        for points in self.blocks(rows):
            best = np.full(len(points), -np.inf)
            for start in range(0, len(centres), ROWS_PER_BLOCK):
                products = points @ centres[start : start + ROWS_PER_BLOCK].T
                products -= half_lengths[start : start + ROWS_PER_BLOCK]
                np.maximum(best, products.max(axis=1), out=best)
            nearest.append(snap(squared_lengths(points) - 2 * best))
        return np.concatenate(nearest)

    def gaps_among(self, points: Floats) -> Callable[[int], Floats]:
        """A function from one of the placed `points` to its gaps to all of them."""
        lengths = squared_lengths(points)
        return lambda row: snap(lengths + lengths[row] - 2 * (points @ points[row]))

    def distances(self, gap: Floats) -> Floats:
        """Gaps as distances under the metric."""
        return np.sqrt(gap) * self._scale if self.metric == Metric.EUCLIDEAN else gap / 2


def squared_lengths(points: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", points, points))


def gaps(points: Floats, others: Floats) -> Floats:
    return snap(squared_lengths(points)[:, None] + squared_lengths(others) - 2 * (points @ others.T))


def snap(gap: Floats) -> Floats:
    return np.asarray(np.maximum(np.rint(gap / _RESOLUTION), 0) * _RESOLUTION)
