"""What a strategy is given and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from nextlabel.errors import InvalidInput
from nextlabel.geometry.arrays import Floats, Ints, Mask


class Metric(StrEnum):
    EUCLIDEAN = "euclidean"
    COSINE = "cosine"
    CORRELATION = "correlation"

    @classmethod
    def named(cls, name: str) -> "Metric":
        if name not in tuple(cls):
            raise InvalidInput(f"Unknown metric '{name}'. Choose from: {', '.join(cls)}.")
        return cls(name)


@dataclass(frozen=True)
class Pool:
    """One row per item. It never holds a label.

    labelled: (n,) items that are labelled or promised to a round.
    embeddings: (n, d).
    probabilities: (n, classes), or one row per detection when `shown` is given.
    shown: (n, detections), non-zero where an item shows a detection.
    among: when given, only these rows may be picked.
    """

    labelled: Mask
    embeddings: Floats | None = None
    probabilities: Floats | None = None
    shown: csr_array | None = None
    classes: int = 2
    among: Ints | None = None

    @cached_property
    def candidates(self) -> Ints:
        """The rows that may be picked, ascending."""
        return np.flatnonzero(~self.labelled) if self.among is None else np.sort(self.among)

    def narrowed(self, rows: Ints) -> "Pool":
        return replace(self, among=rows)

    def array(self, name: str) -> Floats:
        """An input that the strategy declared it needs, checked."""
        values: Floats = getattr(self, name)
        per_detection = self.shown is not None and name == "probabilities"
        rows = self.shown.shape[1] if self.shown is not None and per_detection else len(self.labelled)
        if values.ndim != 2 or len(values) != rows or not values.shape[1]:
            raise InvalidInput(f"{name} must have shape ({rows}, d), not {values.shape}.")
        if values.size and not np.isfinite([values.min(), values.max()]).all():
            raise InvalidInput(f"{name} must be finite, and holds NaN or infinity.")
        return values


@dataclass(frozen=True)
class Options:
    metric: Metric = Metric.CORRELATION
    seed: int = 0
    filter_factor: float = 2.0  # a hybrid keeps this many times the batch before it diversifies

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


@dataclass(frozen=True)
class Picks:
    """Rows in the order to label them, and the strategy's own measure of each."""

    rows: Ints
    scores: Floats
    notes: list[str] = field(default_factory=list)

    def first(self, count: int) -> "Picks":
        return Picks(self.rows[:count], self.scores[:count], self.notes)


Picker = Callable[[Pool, int, Options], Picks]
"""Picks n rows, where 0 < n <= len(pool.candidates)."""


@dataclass(frozen=True)
class Strategy:
    pick: Picker
    needs: frozenset[str]  # fields of `Pool`
    summary: str


def top(pool: Pool, scores: Floats, n: int) -> Picks:
    """The n candidates with the highest of the (rows,) `scores`. Ties go to the lower row."""
    rows = pool.candidates[np.argsort(-scores[pool.candidates], kind="stable")[:n]]
    return Picks(rows, scores[rows])
