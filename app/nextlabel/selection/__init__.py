"""Choosing what to label. Arrays in, row indices out."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nextlabel.errors import Conflict, InvalidInput
from nextlabel.geometry.arrays import Ints
from nextlabel.selection.batch import pick_count
from nextlabel.selection.pool import Metric, Options, Pool
from nextlabel.selection.registry import STRATEGIES, runnable_strategy

__all__ = ["STRATEGIES", "select"]


def select(
    strategy: str,
    n: int,
    *,
    labelled: ArrayLike | None = None,
    metric: str = "correlation",
    seed: int = 0,
    classes: int | None = None,
    shown: Any = None,
    filter_factor: float = 2.0,
    **inputs: ArrayLike,
) -> Ints:
    """Up to n distinct unlabelled rows, in the order to label them. Inputs are left unchanged.

    `inputs` are the arrays that the strategy needs, named as in `Pool`: `embeddings`, `probabilities`, ...
    `classes` is the number of clusters for `k_medoids`. By default it follows `probabilities`, or is 2.
    """
    arrays: dict[str, Any] = {
        name: np.asarray(values) for name, values in inputs.items() if values is not None
    }
    try:
        chosen = runnable_strategy(strategy, arrays)
    except Conflict as error:
        raise InvalidInput(str(error)) from None
    if labelled is None:
        if shown is None and not arrays:
            raise InvalidInput("Give `labelled` or an input array, so that the pool has a size.")
        labelled = np.zeros((next(iter(arrays.values())) if shown is None else shown).shape[0], bool)
    mask = np.asarray(labelled)
    if mask.ndim != 1 or (mask.size and mask.dtype != bool):
        raise InvalidInput("`labelled` must be a boolean mask with one entry per row.")
    if classes is None:
        classes = arrays["probabilities"].shape[-1] - (shown is not None) if "probabilities" in arrays else 2
    pool = Pool(mask.astype(bool), shown=shown, classes=classes, **arrays)
    for name in arrays:
        pool.array(name)
    return pick_count(chosen, pool, n, Options(Metric.named(metric), seed, filter_factor)).rows
