"""Strategies that need no model."""

import numpy as np

from nextlabel.selection.frames import Signal
from nextlabel.selection.pool import Options, Picks, Pool, top
from nextlabel.selection.streaming import evenly


def random(pool: Pool, n: int, options: Options) -> Picks:
    return top(pool, options.generator().random(len(pool.labelled)), n)


def random_signal(options: Options) -> Signal:
    rng = options.generator()
    return lambda frames: rng.random(frames.count)


def fixed_step(pool: Pool, n: int, options: Options) -> Picks:
    return Picks(pool.candidates[evenly(len(pool.candidates), n)], np.zeros(n))
