"""Running a strategy for a number of items or for a sum of money."""

from collections.abc import Callable

import numpy as np

from nextlabel.errors import InvalidInput
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.selection.pool import Options, Picks, Pool, Strategy
from nextlabel.selection.streaming import pick_in_one_pass

_FIRST_GUESS = 256
_BUDGET_ATTEMPTS = 8


def pick_count(strategy: Strategy, pool: Pool, n: int, options: Options) -> Picks:
    if n < 0:
        raise InvalidInput(f"The batch size must be at least 0, not {n}.")
    n = min(n, len(pool.candidates))
    if not n:
        return Picks(np.empty(0, np.intp), np.empty(0))
    pool.check()
    if options.scenario.is_one_pass:
        return pick_in_one_pass(strategy, pool, n, options)
    return strategy.pick(pool, n, options)


def pick_within_budget(
    strategy: Strategy, pool: Pool, budget: float, prices: Callable[[Ints], Floats], options: Options, limit: int
) -> Picks:
    """The largest batch found, of at most `limit`, whose `prices` fit the budget.

    A hybrid's batch is not the start of its larger batch, so the strategy is rerun at the size that fits.
    """
    limit = min(limit, len(pool.candidates))
    n = min(_FIRST_GUESS, limit)
    tried: dict[int, Picks] = {}
    while n not in tried and len(tried) < _BUDGET_ATTEMPTS:
        picks = pick_count(strategy, pool, n, options)
        spent = np.cumsum(prices(picks.rows))
        fitting = int(np.searchsorted(spent, budget * (1 + 1e-9), side="right"))
        tried[n] = picks.first(fitting)
        if fitting < len(spent):
            n = max(fitting, 1)
        elif fitting == n and n:
            n = int(min(max(n * budget / spent[-1], n + 1), limit)) if spent[-1] else limit
    # A run that was trimmed, but only a little, spends the budget on what the strategy really picks for it.
    trimmed = [size for size, picks in tried.items() if len(picks.rows) < size]
    return tried[min(trimmed) if trimmed else max(tried)]
