"""What a strategy is given and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.sparse import csr_array

from nextlabel.errors import InvalidInput
from nextlabel.geometry.arrays import Floats, Ints, Mask

if TYPE_CHECKING:
    from nextlabel.selection.one_pass import Method


class Choice(StrEnum):
    @classmethod
    def named(cls, name: str) -> Self:
        if name not in tuple(cls):
            raise InvalidInput(f"Unknown {cls.__name__.lower()} '{name}'. Choose from: {', '.join(cls)}.")
        return cls(name)


class Metric(Choice):
    EUCLIDEAN = "euclidean"
    COSINE = "cosine"
    CORRELATION = "correlation"


class Scenario(Choice):
    """What a strategy may see of the drives."""

    POOL = "pool"  # every unlabelled item
    POOL_STREAM = "pool_stream"  # every drive so far
    STREAM_BATCH = "stream_batch"  # the current drive, once, holding a bounded set
    STREAM = "stream"  # one frame, to keep or drop at once

    @property
    def is_one_pass(self) -> bool:
        return self in (Scenario.STREAM_BATCH, Scenario.STREAM)


# What a model can say of an item, and the dimensions of each array.
INPUTS = {
    "embeddings": 2,
    "probabilities": 2,  # over the classes; for a detection, background comes last
    "passes": 3,  # (rows, passes, classes) probabilities under dropout
    "losses": 1,  # predicted
    "times": 1,  # seconds
    "graph_embeddings": 2,
    "vaal_scores": 1,
    "ta_vaal_scores": 1,
}
_PER_DETECTION = ("probabilities", "passes")


@dataclass(frozen=True)
class Pool:
    """One row per item, with each drive's frames together and in order. It never holds a label.

    labelled: (n,) items that are labelled or promised to a round.
    inputs: the arrays that the strategy needs, named as in `INPUTS`.
    shown: for tiles, (n, detections), non-zero where a tile shows a detection. Probabilities then have a
        row per detection.
    drives: (n,) a number for each row's drive.
    among: when given, only these rows may be picked.
    """

    labelled: Mask
    inputs: Mapping[str, Floats] = field(default_factory=dict)
    shown: csr_array | None = None
    drives: Ints | None = None
    classes: int = 2
    among: Ints | None = None

    def check(self) -> None:
        for name, values in self.inputs.items():
            rows = self.shown.shape[1] if self.shown is not None and name in _PER_DETECTION else len(self.labelled)
            if name not in INPUTS:
                raise InvalidInput(f"Unknown input '{name}'. Choose from: {', '.join(INPUTS)}.")
            if values.ndim != INPUTS[name] or len(values) != rows or 0 in values.shape[1:]:
                raise InvalidInput(f"{name} must have {rows} rows and {INPUTS[name]} axes, not shape {values.shape}.")
            if values.size and not np.isfinite([values.min(), values.max()]).all():
                raise InvalidInput(f"{name} must be finite, and holds NaN or infinity.")

    @cached_property
    def candidates(self) -> Ints:
        """The rows that may be picked, ascending."""
        return np.flatnonzero(~self.labelled) if self.among is None else np.sort(self.among)

    def narrowed(self, rows: Ints) -> "Pool":
        return replace(self, among=rows)

    def seen_in(self, scenario: Scenario, drive: int) -> "Pool":
        """With only the candidates that the scenario allows while `drive` is the current one."""
        if scenario == Scenario.POOL or self.drives is None:
            return self
        drives = self.drives[self.candidates]
        return self.narrowed(self.candidates[drives == drive if scenario.is_one_pass else drives <= drive])


@dataclass(frozen=True)
class Options:
    metric: Metric = Metric.CORRELATION
    seed: int = 0
    scenario: Scenario = Scenario.POOL
    filter_factor: float = 2.0  # a hybrid keeps this many times the batch before it diversifies
    absolute_change: bool = False  # `tdlc` counts a falling loss like a rising one, as `tpl` does

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


@dataclass(frozen=True)
class Picks:
    """Rows in the order to label them, and the strategy's own measure of each."""

    rows: Ints
    scores: Floats

    def first(self, count: int) -> "Picks":
        return Picks(self.rows[:count], self.scores[:count])


Picker = Callable[[Pool, int, Options], Picks]
"""Picks n rows, where 0 < n <= len(pool.candidates)."""


@dataclass(frozen=True)
class Strategy:
    pick: Picker
    needs: frozenset[str]  # of `INPUTS`
    summary: str
    method: "Callable[[Options], Method] | None" = None  # for a strategy that can work in one pass


def top(pool: Pool, scores: Floats, n: int) -> Picks:
    """The n candidates with the highest of the (rows,) `scores`. Ties go to the lower row."""
    rows = pool.candidates[np.argsort(-scores[pool.candidates], kind="stable")[:n]]
    return Picks(rows, scores[rows])
