"""Strategies that rank items by how unsure the model is."""

from collections.abc import Callable

import numpy as np
from scipy.special import entr

from nextlabel.errors import InvalidInput
from nextlabel.geometry.arrays import Floats
from nextlabel.selection.frames import Signal
from nextlabel.selection.pool import Options, Picks, Pool, Strategy, top
from nextlabel.selection.streaming import Ranking

Measure = Callable[[Floats], Floats]


def entropy_of(probabilities: Floats) -> Floats:
    """In nats, along the last axis."""
    if probabilities.size and (probabilities.min() < 0 or np.abs(probabilities.sum(axis=-1) - 1).max() > 0.01):
        raise InvalidInput("Each row of probabilities must be non-negative and sum to 1.")
    return np.asarray(entr(probabilities.astype(float)).sum(axis=-1))


def mutual_information_of(passes: Floats) -> Floats:
    """The entropy of the mean of (n, passes, classes) probabilities, less their mean entropy."""
    return np.asarray(entropy_of(passes.mean(axis=1, dtype=float)) - entropy_of(passes).mean(axis=1))


def signal_of(measure: Measure, name: str) -> Callable[[Options], Signal]:
    return lambda options: lambda frames: measure(frames[name])


def most_uncertain(measure: Measure, name: str, summary: str) -> Strategy:
    """By a measure of the input `name`. A tile sums it over its detections, and one with none ranks last."""

    def pick(pool: Pool, n: int, options: Options) -> Picks:
        uncertainty = measure(pool.inputs[name])
        if pool.shown is None:
            return top(pool, uncertainty, n)
        totals = pool.shown.astype(bool) @ uncertainty
        picks = top(pool, np.where(np.diff(pool.shown.indptr) > 0, totals, -1.0), n)
        return Picks(picks.rows, totals[picks.rows])

    return Strategy(pick, frozenset({name}), summary, lambda options: Ranking(signal_of(measure, name)(options)))
