"""Any score can filter any diversity method."""

import math

from nextlabel.selection.pool import Options, Picks, Pool, Strategy


def filtered(score: Strategy, diversity: Strategy, summary: str) -> Strategy:
    """Algorithm 1 of Moses et al.: the best `filter_factor` x n by `score`, then `diversity` among them."""

    def pick(pool: Pool, n: int, options: Options) -> Picks:
        kept = min(max(math.ceil(options.filter_factor * n), n), len(pool.candidates))
        return diversity.pick(pool.narrowed(score.pick(pool, kept, options).rows), n, options)

    return Strategy(pick, score.needs | diversity.needs, summary)
