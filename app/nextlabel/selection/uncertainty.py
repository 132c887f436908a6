"""Strategies that rank items by how unsure the model is."""

from collections.abc import Callable

import numpy as np
from scipy.special import entr

from nextlabel.errors import InvalidInput
from nextlabel.geometry.arrays import Floats
from nextlabel.selection.frames import Signal
from nextlabel.selection.pool import Options, Picks, Pool, Strategy, top
from nextlabel.selection.streaming import Ranking

Measure = Callable[..., Floats]


def _checked(probabilities: Floats) -> Floats:
    if probabilities.size and (probabilities.min() < 0 or np.abs(probabilities.sum(axis=-1) - 1).max() > 0.01):
        raise InvalidInput("Each row of probabilities must be non-negative and sum to 1.")
    return probabilities.astype(float)


def entropy_of(probabilities: Floats) -> Floats:
    """In nats, along the last axis."""
    return np.asarray(entr(_checked(probabilities)).sum(axis=-1))


def least_confidence_of(probabilities: Floats) -> Floats:
    return np.asarray(1 - _checked(probabilities).max(axis=1))


def margin_of(probabilities: Floats) -> Floats:
    """One less the gap between the two likeliest, so that closer calls come higher."""
    ranked = np.sort(_checked(probabilities), axis=1)
    return np.asarray(1 - ranked[:, -1] + ranked[:, -2:-1].sum(axis=1))


def mutual_information_of(passes: Floats) -> Floats:
    """The entropy of the mean of (n, passes, classes) probabilities, less their mean entropy."""
    return np.asarray(entropy_of(passes.mean(axis=1, dtype=float)) - entropy_of(passes).mean(axis=1))


def box_disagreement_of(passes: Floats, box_spreads: Floats) -> Floats:
    """The spread of a detection's box, plus the standard deviation of its score."""
    return np.asarray(box_spreads + _checked(passes)[..., -1].std(axis=1))


def signal_of(measure: Measure, *names: str) -> Callable[[Options], Signal]:
    return lambda options: lambda frames: measure(*(frames[name] for name in names))


def per_item(pool: Pool, uncertainty: Floats) -> Floats:
    """An item with detections sums over them."""
    return uncertainty if pool.shown is None else np.asarray(pool.shown.astype(bool) @ uncertainty)


def most_uncertain(measure: Measure, *names: str, summary: str) -> Strategy:
    """By a measure of the inputs `names`. A tile with no detection ranks last."""

    def pick(pool: Pool, n: int, options: Options) -> Picks:
        totals = per_item(pool, measure(*(pool.inputs[name] for name in names)))
        picks = top(pool, totals if pool.shown is None else np.where(np.diff(pool.shown.indptr) > 0, totals, -1.0), n)
        return Picks(picks.rows, totals[picks.rows])

    return Strategy(pick, frozenset(names), summary, lambda options: Ranking(signal_of(measure, *names)(options)))
