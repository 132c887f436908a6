"""Summaries of a project over its rounds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr


def area_under(values: Sequence[float]) -> float:
    """Trapezoids over rounds, not normalised."""
    return float(np.trapezoid(values)) if values else 0.0


def kl_divergence(counts: ArrayLike, reference: ArrayLike) -> float | None:
    """In nats, between two sets of class counts. None where it is undefined or infinite."""
    p, q = np.asarray(counts, float), np.asarray(reference, float)
    if not p.sum() or not q.sum():
        return None
    divergence = float(rel_entr(p / p.sum(), q / q.sum()).sum())
    return divergence if np.isfinite(divergence) else None
