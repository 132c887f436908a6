"""BatchBALD (Kirsch et al., 2019): greedily, the most information that the batch's labels jointly hold."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from nextlabel.geometry.arrays import Floats, largest
from nextlabel.selection.pool import Options, Picks, Pool
from nextlabel.selection.uncertainty import entropy_of, mutual_information_of

_CONFIGURATIONS = 1000
_CONTENDERS, _ROWS_PER_BLOCK = 2048, 64
_EXHAUSTED = 1e-3


def batch_bald(pool: Pool, n: int, options: Options) -> Picks:
    """Scores are gains in mutual information.

    The labels' joint distribution is exact while it is small, and sampled after that. T passes hold at most
    log T nats, and once the batch has taken those every gain is noise, so the rest starts a new joint.
    Each joint chooses among the items that are most informative alone, which bounds the time for a pick.
    """
    rows, rng = pool.candidates, options.generator()
    passes = pool.inputs["passes"][rows].astype(float)
    alone = mutual_information_of(passes)
    picks: dict[int, float] = {}
    while len(picks) < n:
        contenders = largest(alone, min(_CONTENDERS, len(rows) - len(picks)))
        for choice, gain in islice(_one_joint(passes[contenders], alone[contenders], rng), n - len(picks)):
            picks[contenders[choice]], alone[contenders[choice]] = gain, -np.inf
    return Picks(rows[list(picks)], np.array(list(picks.values())))


def _one_joint(passes: Floats, bounds: Floats, rng: np.random.Generator) -> Iterator[tuple[int, float]]:
    """Each pick and its gain, for as long as there is any. `bounds` start as the gains alone."""
    # Each configuration of the batch's labels: its probability, and the posterior over passes given it.
    weights, posteriors = np.ones(1), np.full((1, passes.shape[1]), 1 / passes.shape[1])
    for _ in passes:
        choice = _best(passes, weights, posteriors, bounds) if len(weights) > 1 else int(bounds.argmax())
        if bounds[choice] < _EXHAUSTED and len(weights) > 1:
            return
        yield choice, float(bounds[choice])
        bounds[choice] = -np.inf
        joint = (weights[:, None, None] * posteriors[:, None] * passes[choice].T).reshape(-1, passes.shape[1])
        joint = joint[joint.any(axis=1)]
        weights = joint.sum(axis=1)
        posteriors = joint / weights[:, None]
        if len(weights) > _CONFIGURATIONS:
            counts = rng.multinomial(_CONFIGURATIONS, weights / weights.sum())
            weights, posteriors = counts[counts > 0] / _CONFIGURATIONS, posteriors[counts > 0]


def _best(passes: Floats, weights: Floats, posteriors: Floats, bounds: Floats) -> int:
    """Gains only fall, so `bounds` are refreshed from the top until the leader is fresh."""
    order = np.argsort(-bounds, kind="stable")[: np.count_nonzero(bounds > -np.inf)]
    best = int(order[0])
    for start in range(0, len(order), _ROWS_PER_BLOCK):
        block = order[start : start + _ROWS_PER_BLOCK]
        if start and bounds[block[0]] <= max(bounds[best], _EXHAUSTED):
            break
        predicted = np.maximum(np.tensordot(passes[block], posteriors, (1, 1)), 1e-30, dtype=np.float32)
        expected_noise = entropy_of(passes[block]) @ (weights @ posteriors)
        predicted *= np.log(predicted)
        bounds[block] = -predicted.sum(axis=1) @ weights - expected_noise
        leader = int(block[bounds[block].argmax()])
        best = leader if not start or bounds[leader] > bounds[best] else best
    return best
