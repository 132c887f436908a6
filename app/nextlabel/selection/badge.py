"""BADGE (Ash et al., 2020): k-means++ seeding on gradient embeddings."""

import numpy as np

from nextlabel.selection.frames import Frames
from nextlabel.selection.log_det import gradients
from nextlabel.selection.pool import Options, Picks, Pool
from nextlabel.selection.space import squared_lengths


def badge(pool: Pool, n: int, options: Options) -> Picks:
    """From the longest gradient. Scores are distances to the earlier picks."""
    rows, rng = pool.candidates, options.generator()
    errors, features = gradients(
        Frames(len(rows), {name: pool.inputs[name][rows] for name in ("probabilities", "embeddings")})
    )
    squares = squared_lengths(errors) * squared_lengths(features)
    nearest, free = squares, np.ones(len(rows), bool)
    picked, scores = [], []
    for step in range(n):
        odds = np.cumsum(nearest * free)
        if not step:
            choice = int(squares.argmax())
        else:
            choice = int(np.searchsorted(odds, rng.random() * odds[-1], side="right") if odds[-1] else free.argmax())
        picked.append(choice)
        scores.append(np.sqrt(nearest[choice]))
        free[choice] = False
        gaps = np.maximum(squares + squares[choice] - 2 * (errors @ errors[choice]) * (features @ features[choice]), 0)
        nearest = np.minimum(nearest, gaps) if step else gaps
    return Picks(rows[picked], np.array(scores))
