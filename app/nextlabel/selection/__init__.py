"""Choosing what to label. Arrays in, row indices out."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nextlabel.choices import Metric, Scenario
from nextlabel.errors import Conflict, InvalidInput
from nextlabel.geometry.arrays import Ints
from nextlabel.selection.batch import pick_count
from nextlabel.selection.pool import Options, Pool
from nextlabel.selection.registry import STRATEGIES, runnable_strategy

__all__ = ["STRATEGIES", "select"]


def select(
    strategy: str,
    n: int,
    *,
    labelled: ArrayLike | None = None,
    metric: str = "correlation",
    seed: int = 0,
    scenario: str = "pool",
    classes: int | None = None,
    shown: Any = None,
    drives: ArrayLike | None = None,
    filter_factor: float = 2.0,
    absolute_change: bool = False,
    fill: bool = True,
    **inputs: ArrayLike | None,
) -> Ints:
    """Up to n distinct unlabelled rows, in the order to label them. Inputs are left unchanged.

    `inputs` are the arrays that the strategy needs, named as in `pool.INPUTS`. `Pool` describes the rest.
    `classes` is the number of clusters for `k_medoids`. By default it follows `probabilities`, or is 2.
    Without `fill`, `auto` leaves out near-duplicates and so can return fewer.
    """
    options = Options(Metric.named(metric), seed, Scenario.named(scenario), filter_factor, absolute_change, fill)
    arrays = {name: np.asarray(values) for name, values in inputs.items() if values is not None}
    try:
        chosen = runnable_strategy(strategy, arrays, options.scenario, tiles=shown is not None)
    except Conflict as error:
        raise InvalidInput(str(error)) from None
    if labelled is None:
        if shown is None and not arrays:
            raise InvalidInput("Give `labelled` or an input array, so that the pool has a size.")
        labelled = np.zeros((next(iter(arrays.values())) if shown is None else shown).shape[0], bool)
    mask = np.asarray(labelled)
    if mask.ndim != 1 or (mask.size and mask.dtype != bool):
        raise InvalidInput("`labelled` must be a boolean mask with one entry per row.")
    if drives is not None and np.shape(drives) != mask.shape:
        raise InvalidInput("`drives` must have one entry per row.")
    if classes is None:
        classes = arrays["probabilities"].shape[-1] - (shown is not None) if "probabilities" in arrays else 2
    numbered = None if drives is None else np.unique(np.asarray(drives), return_inverse=True)[1]
    return pick_count(chosen, Pool(mask.astype(bool), arrays, shown, numbered, classes), n, options).rows
