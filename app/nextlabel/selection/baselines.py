"""Strategies that need no model."""

from nextlabel.selection.pool import Options, Picks, Pool, top


def random(pool: Pool, n: int, options: Options) -> Picks:
    return top(pool, options.generator().random(len(pool.labelled)), n)
