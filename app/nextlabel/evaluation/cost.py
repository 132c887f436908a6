"""What labelling costs (Liang et al.), and what a batch is likely to cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaincinv

from nextlabel.geometry.arrays import Floats, Ints, Mask

# An item's evidence is a row: its richness if no model has seen it, its richness if one has, and then how many of
# its new detections fall in each band of confidence. Each column has a rate of drawn boxes, which is learnt.
_BAND_EDGES = np.array([0.2, 0.3, 0.45, 0.6, 0.75])
_PRIOR_RATES = np.array([2250 / 3850, 0.05, 0.03, 0.1, 0.25, 0.5, 0.8, 0.95])  # the first: Moses et al.
_PRIOR_WEIGHTS = np.array([1.0, 20, 40, 20, 10, 10, 10, 10])
_OLDER_ROUND_WEIGHT = 0.3
_MODEL_SHIFT = 0.15  # relative error of the rates, because each round's model is a new one
_UNCALIBRATED_SHIFT = 0.5
_CLUMPING = 2.0  # objects come in groups, so counts vary more than Poisson ones
EVIDENCE_COLUMNS = len(_PRIOR_RATES)


@dataclass(frozen=True)
class Rates:
    per_item: float = 0.12
    per_box: float = 0.04

    def cost(self, items: float, boxes: float) -> float:
        return round(self.per_item * items + self.per_box * boxes, 6)


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` bound the cost with 90% probability."""

    items: int
    boxes: float
    cost: float
    low: float
    high: float
    basis: str


@dataclass(frozen=True)
class Outcome:
    """One round's finished items: the evidence when they were picked, and the boxes then paid for."""

    evidence: Floats
    boxes: Floats

    @classmethod
    def of_unscored(cls, items: int, boxes: float) -> Self:
        rows = min(items, 20_000)
        return cls(np.eye(1, EVIDENCE_COLUMNS).repeat(rows, axis=0), np.full(rows, boxes / items))


class Evidence:
    """Describes batches from a pool whose first `shown.shape[0]` rows a model has seen, where `present`."""

    def __init__(
        self,
        labelled: Mask,
        shown: csr_array | None,
        probabilities: Floats | None,
        richness: Floats | None = None,
        present: Mask | None = None,
    ) -> None:
        self._richness = np.ones(len(labelled)) if richness is None else richness
        self._shown = csr_array((0, 0)) if shown is None else shown
        self._scored = np.zeros(len(labelled), bool)
        self._scored[: self._shown.shape[0]] = True if present is None or shown is None else present
        confidence = np.empty(0) if shown is None or probabilities is None else 1 - probabilities[:, -1]
        self._columns = confidence_columns(confidence)
        self._paid_for = np.zeros(len(confidence), bool)
        self._paid_for[self._shown[np.flatnonzero(labelled[: self._shown.shape[0]])].indices] = True

    def boxes_per_detection(self, rates: Floats) -> Floats:
        """How many new boxes each detection is worth, under a forecast's rates."""
        return rates[self._columns] * ~self._paid_for

    def typical(self) -> Floats | None:
        """The mean evidence of a tile drawn at random, before anything was labelled."""
        if not self._scored.any():
            return None
        counts = np.bincount(self._columns[self._shown.indices], minlength=EVIDENCE_COLUMNS)
        return np.asarray(counts / self._scored.sum() + np.eye(EVIDENCE_COLUMNS)[1])

    def of(self, rows: Ints) -> Floats:
        """An object is paid for once, so each detection counts for the first item that shows it."""
        evidence = np.zeros((len(rows), EVIDENCE_COLUMNS))
        scored = self._scored[rows]
        evidence[:, 0], evidence[:, 1] = ~scored * self._richness[rows], scored * self._richness[rows]
        batch = self._shown[rows[scored]]
        detections, first = np.unique(batch.indices, return_index=True)
        owners = np.flatnonzero(scored).repeat(np.diff(batch.indptr))[first]
        new = ~self._paid_for[detections]
        np.add.at(evidence, (owners[new], self._columns[detections[new]]), 1)
        return evidence


def confidence_columns(confidence: Floats) -> Ints:
    return 2 + np.searchsorted(_BAND_EDGES, confidence)


@dataclass(frozen=True)
class BoxForecast:
    """How evidence maps to drawn boxes: a Poisson regression on earlier rounds, pulled toward a prior."""

    rates: Floats
    unscored_items: int  # how many items taught the rate for those that no model has seen
    scored_items: int

    @classmethod
    def fit(cls, rounds: Sequence[Outcome], typical: Floats | None = None) -> Self:
        """`rounds` are oldest first. Later ones count for more, as their models are nearer to today's.

        Tiles that were picked without a model are a sample of known richness, so they also tell what today's `typical`
        evidence is worth. That calibrates even the first model.
        """
        evidence = np.concatenate([np.empty((0, EVIDENCE_COLUMNS)), *(each.evidence for each in rounds)])
        boxes = np.concatenate([np.empty(0), *(each.boxes for each in rounds)])
        has_model = np.array([each.evidence[:, 1].any() for each in rounds], np.intp)
        age = (has_model.sum() - np.cumsum(has_model)).repeat([len(each.boxes) for each in rounds])
        weights = np.where(evidence[:, 1] > 0, _OLDER_ROUND_WEIGHT**age, 1)
        unscored, scored = map(int, np.count_nonzero(evidence[:, :2], axis=0))
        if typical is not None and unscored:
            boxes = np.append(boxes, boxes[evidence[:, 0] > 0].sum())
            evidence, weights = np.vstack([evidence, evidence[:, 0].sum() * typical]), np.append(weights, 1)
        rates = _PRIOR_RATES
        for _ in range(50):
            credited = rates * ((weights * boxes / (evidence @ rates)) @ evidence)
            rates = (credited + _PRIOR_WEIGHTS * _PRIOR_RATES) / (weights @ evidence + _PRIOR_WEIGHTS)
        return cls(rates, unscored, scored)

    @classmethod
    def without_boxes(cls) -> Self:
        """For frames."""
        return cls(np.zeros(EVIDENCE_COLUMNS), 0, 0)

    def expected_boxes(self, evidence: Floats) -> Floats:
        return evidence @ self.rates

    def estimate(self, evidence: Floats, rates: Rates) -> Estimate:
        unscored = float(evidence[:, 0].sum() * self.rates[0])
        scored = float(evidence[:, 1:].sum(axis=0) @ self.rates[1:])
        boxes = unscored + scored
        unscored_error = _CLUMPING / (self.unscored_items * self.rates[0] + 1) + _MODEL_SHIFT**2
        shift = _MODEL_SHIFT if self.scored_items else _UNCALIBRATED_SHIFT
        variance = _CLUMPING * boxes + unscored_error * unscored**2 + (shift * scored) ** 2
        low, high = gammaincinv(boxes**2 / variance, [0.05, 0.95]) * variance / boxes if boxes else (0, 0)
        items = len(evidence)
        boxes = round(boxes, 2)
        return Estimate(
            items,
            boxes,
            cost=rates.cost(items, boxes),
            low=rates.cost(items, min(float(low), boxes)),
            high=rates.cost(items, max(float(high), boxes)),
            basis=self._basis(unscored > 0, scored > 0),
        )

    def _basis(self, any_unscored: bool, any_scored: bool) -> str:
        parts = []
        if any_scored:
            checked = (
                f"calibrated on {self.scored_items:,} labelled tiles"
                if self.scored_items
                else "not yet checked against a round of its picks"
            )
            parts.append(f"The model's detections that no labelled tile already shows, {checked}.")
        if any_unscored:
            source = f"the mean of {self.unscored_items:,} labelled tiles"
            source = source if self.unscored_items else "a published average, as nothing is labelled yet"
            parts.append(f"Where no model has looked: {self.rates[0]:.2f} boxes a tile, {source}.")
        return " ".join(parts) or "The number of items, as no boxes are expected."
