"""BADGE (Ash et al., 2020): k-means++ seeding on gradient embeddings."""

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.selection.frames import Frames
from nextlabel.selection.log_det import gradients
from nextlabel.selection.pool import Options, Picks, Pool
from nextlabel.selection.space import ROWS_PER_BLOCK, squared_lengths

_DRAWS_PER_PASS = 128


def badge(pool: Pool, n: int, options: Options) -> Picks:
    """From the longest gradient. Scores are distances to the earlier picks.

    A row is drawn by its gap as of the last pass over all rows, and kept in proportion to what is left of that gap.
    That is the same distribution as with a pass for every pick.
    """
    rows, rng = pool.candidates, options.generator()
    errors, features = gradients(
        Frames(len(rows), {name: pool.inputs[name][rows] for name in ("probabilities", "embeddings")})
    )
    squares = squared_lengths(errors) * squared_lengths(features)

    def gaps(some: Ints | slice, others: Ints | list[int]) -> Floats:
        products = (errors[some] @ errors[others].T) * (features[some] @ features[others].T)
        return np.maximum(squares[some, None] + squares[others] - 2 * products, 0)

    first = int(squares.argmax())
    picked, fresh, nearest = {first: squares[first]}, [first], np.full(len(rows), np.inf)
    while len(picked) < n:
        for block in (slice(start, start + ROWS_PER_BLOCK) for start in range(0, len(rows), ROWS_PER_BLOCK)):
            nearest[block] = np.minimum(nearest[block], gaps(block, fresh).min(axis=1))
        nearest[fresh], fresh = 0, []
        if not nearest.any():  # only copies of the picks are left
            picked |= dict.fromkeys((row for row in range(len(rows)) if row not in picked), 0.0)
            break
        drawn = rng.choice(len(rows), _DRAWS_PER_PASS, p=nearest / nearest.sum())
        left, among = nearest[drawn], gaps(drawn, drawn)
        for index, row in enumerate(drawn.tolist()):
            if row not in picked and rng.random() * nearest[row] < left[index]:
                picked[row] = left[index]
                fresh.append(row)
                np.minimum(left, among[index], out=left)
    return Picks(rows[list(picked)], np.sqrt(list(picked.values()))).first(n)
