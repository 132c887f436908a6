"""Strategies that rank items by how unsure the model is."""

import numpy as np
from scipy.special import entr

from nextlabel.errors import InvalidInput
from nextlabel.geometry.arrays import Floats
from nextlabel.selection.pool import Options, Picks, Pool, top


def entropy_of(probabilities: Floats) -> Floats:
    """In nats, along the last axis."""
    if probabilities.size and (
        probabilities.min() < 0 or np.abs(probabilities.sum(axis=-1) - 1).max() > 0.01
    ):
        raise InvalidInput("Each row of probabilities must be non-negative and sum to 1.")
    return np.asarray(entr(probabilities.astype(float)).sum(axis=-1))


def rank(pool: Pool, uncertainty: Floats, n: int) -> Picks:
    """By the sum over each item's detections. An item with none ranks last."""
    if pool.shown is None:
        return top(pool, uncertainty, n)
    totals = pool.shown.astype(bool) @ uncertainty
    picks = top(pool, np.where(np.diff(pool.shown.indptr) > 0, totals, -1.0), n)
    return Picks(picks.rows, totals[picks.rows])


def entropy(pool: Pool, n: int, options: Options) -> Picks:
    return rank(pool, entropy_of(pool.array("probabilities")), n)
