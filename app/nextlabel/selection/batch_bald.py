"""BatchBALD (Kirsch et al., 2019): greedily, the most information that the batch's labels jointly hold."""

import numpy as np

from nextlabel.geometry.arrays import Floats
from nextlabel.selection.pool import Options, Picks, Pool
from nextlabel.selection.uncertainty import entropy_of, mutual_information_of

_CONFIGURATIONS = 1000
_ROWS_PER_BLOCK = 128
_EXHAUSTED = 1e-3


def batch_bald(pool: Pool, n: int, options: Options) -> Picks:
    """Scores are gains in mutual information.

    The labels' joint distribution is exact while it is small, and sampled after that. T passes hold at most
    log T nats, and once the batch has taken those every gain is noise, so the rest starts a new joint.
    """
    rows, rng = pool.candidates, options.generator()
    passes = pool.inputs["passes"][rows].astype(float)
    alone = mutual_information_of(passes)
    free = np.ones(len(rows), bool)
    # Each configuration of the batch's labels: its probability, and the posterior over passes given it.
    prior = np.ones(1), np.full((1, passes.shape[1]), 1 / passes.shape[1])
    (weights, posteriors), bounds = prior, alone.copy()
    picked: list[int] = []
    scores: list[float] = []
    while len(picked) < n:
        choice = _best(passes, weights, posteriors, bounds) if len(weights) > 1 else int(bounds.argmax())
        if bounds[choice] < _EXHAUSTED and len(weights) > 1:
            (weights, posteriors), bounds = prior, np.where(free, alone, -np.inf)
            continue
        picked.append(choice)
        scores.append(bounds[choice])
        free[choice], bounds[choice] = False, -np.inf
        joint = (weights[:, None, None] * posteriors[:, None] * passes[choice].T).reshape(-1, passes.shape[1])
        joint = joint[joint.any(axis=1)]
        weights = joint.sum(axis=1)
        posteriors = joint / weights[:, None]
        if len(weights) > _CONFIGURATIONS:
            counts = rng.multinomial(_CONFIGURATIONS, weights / weights.sum())
            weights, posteriors = counts[counts > 0] / _CONFIGURATIONS, posteriors[counts > 0]
    return Picks(rows[picked], np.array(scores))


def _best(passes: Floats, weights: Floats, posteriors: Floats, bounds: Floats) -> int:
    """Gains only fall, so `bounds` are refreshed from the top until the leader is fresh."""
    order = np.argsort(-bounds, kind="stable")[: np.count_nonzero(bounds > -np.inf)]
    best = int(order[0])
    for start in range(0, len(order), _ROWS_PER_BLOCK):
        block = order[start : start + _ROWS_PER_BLOCK]
        if start and bounds[block[0]] <= max(bounds[best], _EXHAUSTED):
            break
        predicted = np.maximum(posteriors @ passes[block], 1e-300)
        expected_noise = entropy_of(passes[block]) @ (weights @ posteriors)
        bounds[block] = -(predicted * np.log(predicted)).sum(axis=2) @ weights - expected_noise
        leader = int(block[bounds[block].argmax()])
        best = leader if not start or bounds[leader] > bounds[best] else best
    return best
