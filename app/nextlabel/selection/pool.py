"""What a strategy is given and what it returns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.sparse import csr_array

from nextlabel.choices import Metric, Scenario
from nextlabel.errors import InvalidInput
from nextlabel.geometry.arrays import Floats, Ints, Mask, largest

if TYPE_CHECKING:
    from nextlabel.selection.one_pass import Method


# What can be known of an item, and the dimensions of each array.
INPUTS = {
    "embeddings": 2,
    "features": 2,  # a frame's, from the frozen backbone, which no label has bent
    "probabilities": 2,  # over the classes; for a detection, background comes last
    "passes": 3,  # (rows, passes, classes) probabilities under dropout
    "box_spreads": 1,  # how much a detection's box differs among those passes
    "losses": 1,  # predicted
    "times": 1,  # seconds
    "graph_embeddings": 2,
    "vaal_scores": 1,
    "ta_vaal_scores": 1,
    "richness": 1,  # a tile's likely number of objects over the mean, by its shape alone
    "places": 2,  # a tile's site, metres east and north on that site's map, and seconds
    "same_objects": 1,  # a number that detections of one thing in several scans share
}
DUPLICATE_NOTE = "The other frames are near-duplicates of those picked or labelled. To have them anyway, set `fill`."
MODEL_FREE = frozenset({"richness", "places"})
PER_DETECTION = ("probabilities", "passes", "box_spreads", "same_objects")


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
            rows = self.shown.shape[1] if self.shown is not None and name in PER_DETECTION else len(self.labelled)
            if name not in INPUTS:
                raise InvalidInput(f"Unknown input '{name}'. Choose from: {', '.join(INPUTS)}.")
            if values.ndim != INPUTS[name] or len(values) != rows or 0 in values.shape[1:]:
                raise InvalidInput(f"{name} must have {rows} rows and {INPUTS[name]} axes, not shape {values.shape}.")
            if name == "places" and values.shape[1] != 4:
                raise InvalidInput("places must have four columns: site, x, y and time.")
            if values.size and not np.isfinite([values.min(), values.max()]).all():
                raise InvalidInput(f"{name} must be finite, and holds NaN or infinity.")

    @cached_property
    def candidates(self) -> Ints:
        """The rows that may be picked, ascending."""
        return np.flatnonzero(~self.labelled) if self.among is None else np.sort(self.among)

    def narrowed(self, rows: Ints) -> "Pool":
        return replace(self, among=rows)

    def without(self, rows: Sequence[int] | Ints) -> "Pool":
        return self.narrowed(self.candidates[np.isin(self.candidates, rows, invert=True)])

    def seen_in(self, scenario: Scenario, drive: int) -> "Pool":
        """With only the candidates that the scenario allows while `drive` is the current one."""
        if scenario == Scenario.POOL or self.drives is None:
            return self
        drives = self.drives[self.candidates]
        return self.narrowed(self.candidates[drives == drive if scenario.is_one_pass else drives <= drive])


@dataclass(frozen=True)
class Prices:
    per_item: float = 0.12
    per_box: float = 0.04
    boxes: Floats | None = None  # how many drawn boxes each detection stands for; by default, its confidence squared
    unseen_boxes: float = 0.05  # what a tile holds beyond its detections
    least_boxes: float = 0.0  # a tile that should hold fewer is not worth its price


@dataclass(frozen=True)
class Options:
    metric: Metric = Metric.CORRELATION
    seed: int = 0
    scenario: Scenario = Scenario.POOL
    filter_factor: float = 2.0  # a hybrid keeps this many times the batch before it diversifies
    absolute_change: bool = False  # `tdlc` counts a falling loss like a rising one, as `tpl` does
    fill: bool = True  # without it, `auto` leaves out what is not worth its price
    prices: Prices = Prices()

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


@dataclass(frozen=True)
class Picks:
    """Rows in the order to label them, and the strategy's own measure of each."""

    rows: Ints
    scores: Floats
    note: str | None = None  # why there are fewer than were asked for

    def first(self, count: int) -> "Picks":
        return Picks(self.rows[:count], self.scores[:count], self.note if count >= len(self.rows) else None)


Picker = Callable[[Pool, int, Options], Picks]
"""Picks n rows, where 0 < n <= len(pool.candidates)."""


@dataclass(frozen=True)
class Strategy:
    pick: Picker
    needs: frozenset[str]  # of `INPUTS`
    summary: str
    method: "Callable[[Options], Method] | None" = None  # for a strategy that can work in one pass
    uses: Callable[[Collection[str]], set[str]] = lambda available: set()  # further inputs, where there are any

    def given(self, available: Collection[str]) -> Self:
        return replace(self, needs=self.needs | self.uses(available).intersection(available))


def top(pool: Pool, scores: Floats, n: int) -> Picks:
    """The n candidates with the highest of the (rows,) `scores`. Ties go to the lower row."""
    rows = pool.candidates[largest(scores[pool.candidates], n)] if n else pool.candidates[:0]
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    return Picks(rows, scores[rows])
