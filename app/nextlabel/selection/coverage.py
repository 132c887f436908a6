"""`auto` for frames: the few that best stand for all the rest, in looks and in time, with no near-duplicates.

Frames are first gathered into shots of like neighbours, which bounds both memory and work.
"""

import heapq
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextlabel.choices import Metric
from nextlabel.geometry.arrays import Floats, Ints, Mask
from nextlabel.selection.pool import DUPLICATE_NOTE, Options, Picks, Pool
from nextlabel.selection.space import Space, squared_lengths
from nextlabel.selection.uncertainty import margin_of

DUPLICATE_GAP = 0.12**2  # of a vector's squared length
STILL = 1e-3  # the weight, and the time taken, of a frame in which nothing has changed
_SHOTS_PER_PICK = 6
_SHOTS_PER_BLOCK = 3000
_LABELLED_SAMPLE = 3000
_ROWS_PER_BLOCK = 8192


@dataclass(frozen=True)
class Shots:
    looks: Floats  # (n, d) from `looks_of`
    moments: Floats | None  # how many frames that moved came before each; None when there is no order
    weights: Floats

    def __getitem__(self, rows: Ints | slice) -> Self:
        return type(self)(self.looks[rows], None if self.moments is None else self.moments[rows], self.weights[rows])


def looks_input(available: Collection[str]) -> str:
    """The input that best tells frames apart, or '' with none."""
    return next((name for name in ("features", "embeddings") if name in available), "")


def looks_of(embeddings: Floats, metric: Metric) -> Floats:
    placed = embeddings if metric == Metric.EUCLIDEAN else Space(embeddings, metric).place(embeddings)
    return placed.astype(np.float32)


def doubt_of(probabilities: Floats) -> Floats:
    """A frame's weight. It leans only a little on uncertainty, which noisy labels make misleading."""
    return np.asarray(0.5 + np.sqrt(margin_of(probabilities).clip(0)))


def _gaps(a: Floats, b: Floats) -> Floats:
    """Squared distances, taken from a's mean so that float32 keeps the small ones."""
    centre = a.mean(axis=0)
    a, b = (a - centre,) * 2 if a is b else (a - centre, b - centre)  # BLAS then does only half
    gaps = a @ b.T
    gaps *= -2
    gaps += squared_lengths(a)[:, None]
    gaps += squared_lengths(b)
    return np.asarray(np.maximum(gaps, 0, out=gaps))


def greedy_cover(likeness: Floats, weights: Floats, covered: Floats, n: int, twins: Mask, banned: Mask) -> Picks:
    """Facility location on a symmetric (m, m) `likeness`. Picking a row bans its `twins`."""
    covered, banned = covered.copy(), banned.copy()
    heap = [(-gain, row) for row, gain in enumerate((likeness @ weights).tolist())]
    heapq.heapify(heap)
    rows: list[int] = []
    gains = []
    while heap and len(rows) < n:
        row = heapq.heappop(heap)[1]
        if banned[row]:
            continue
        gain = float(np.maximum(likeness[row] - covered, 0) @ weights)
        if heap and (-gain, row) > heap[0]:
            heapq.heappush(heap, (-gain, row))
            continue
        rows.append(row)
        gains.append(gain)
        np.maximum(covered, likeness[row], out=covered)
        banned |= twins[row]
    return Picks(np.array(rows, np.intp), np.array(gains))


def cover_shots(shots: Shots, n: int, labelled: Shots | None = None, share: float | None = None) -> Picks:
    """Up to n of the shots. Likeness reaches about as far as one pick in `share` of them has to."""
    count = len(shots.weights)
    reach = min(max(round(1 / (share or n / count)), 1), count - 1)
    gaps, lengths = _gaps(shots.looks, shots.looks), squared_lengths(shots.looks)
    sample = gaps[:: max(count // 256, 1)]
    width = max(float(np.median(np.partition(sample, reach, axis=1)[:, reach])), DUPLICATE_GAP * lengths.mean(), 1e-12)

    def likeness(others: Shots, gaps: Floats) -> Floats:
        alike = np.exp(np.maximum(gaps / np.float32(-width), -30))
        if shots.moments is None or others.moments is None:
            return np.asarray(alike)
        step = max(float(np.median(shots.moments[reach:] - shots.moments[: count - reach])), 1)
        apart = np.abs(np.subtract.outer(shots.moments / step, others.moments / step).astype(np.float32))
        return np.asarray((alike + np.exp(-np.minimum(apart, 30))) / 2)

    # Without embeddings all looks are empty, and only time tells frames apart.
    limit = DUPLICATE_GAP * lengths[:, None] if shots.looks.shape[1] else -1
    covered, banned = np.zeros(count, np.float32), np.zeros(count, bool)
    if labelled is not None and len(labelled.weights):
        to_labelled = _gaps(shots.looks, labelled.looks)
        covered, banned = likeness(labelled, to_labelled).max(axis=1), np.asarray((to_labelled <= limit).any(axis=1))
    return greedy_cover(likeness(shots, gaps), shots.weights.astype(np.float32), covered, n, gaps <= limit, banned)


def _motion(pool: Pool, metric: Metric) -> Floats:
    """1 for each row that differs from the one before it."""
    embeddings, motion = pool.inputs[looks_input(pool.inputs)], np.ones(len(pool.labelled))
    for start in range(0, len(motion) - 1, _ROWS_PER_BLOCK):
        looks = looks_of(embeddings[start : start + _ROWS_PER_BLOCK + 1], metric)
        change = squared_lengths(np.diff(looks, axis=0)) / np.maximum(DUPLICATE_GAP * squared_lengths(looks[1:]), 1e-30)
        motion[start + 1 : start + len(looks)] = change.clip(STILL, 1)
    return motion


def coverage(pool: Pool, n: int, options: Options) -> Picks:
    """Among all candidates at once, starting from what the labelled frames cover. Scores are the gains."""
    embeddings, rows, metric = pool.inputs[looks_input(pool.inputs)], pool.candidates, options.metric
    motion = _motion(pool, metric)
    weights = motion * (doubt_of(pool.inputs["probabilities"]) if "probabilities" in pool.inputs else 1)
    moments = np.cumsum(motion) if "times" in pool.inputs else None
    if moments is not None and pool.drives is not None:
        moments += len(moments) * np.cumsum(np.diff(pool.drives, prepend=pool.drives[0]) != 0)

    def shots_at(rows: Ints, weights: Floats) -> Shots:
        looks = looks_of(embeddings[rows], metric) if len(rows) else embeddings[:0]
        return Shots(looks, None if moments is None else moments[rows], weights)

    # A shot is a run of candidates with an equal share of the weight, and its middle frame stands for it.
    count = max(_SHOTS_PER_PICK * n, _SHOTS_PER_BLOCK)
    leaders, masses = rows, weights[rows]
    if count < len(rows):
        passed = np.cumsum(masses)
        middles, times = np.unique_counts(np.searchsorted(passed, (np.arange(count) + 0.5) * passed[-1] / count))
        leaders, masses = rows[middles], times.astype(float)
    known = np.flatnonzero(pool.labelled)
    sample = known[:: max(len(known) // _LABELLED_SAMPLE, 1)]
    share, blocks = min(n / len(leaders), 1), math.ceil(len(leaders) / _SHOTS_PER_BLOCK)
    found, gains = [], []
    for block, mass in zip(np.array_split(leaders, blocks), np.array_split(masses, blocks), strict=True):
        near = known[(known > block[0]) & (known < block[-1])]
        others = np.union1d(sample, near[:: max(len(near) // _LABELLED_SAMPLE, 1)])
        wanted = min(n, math.ceil(2 * share * len(block)))
        picks = cover_shots(shots_at(block, mass), wanted, shots_at(others, weights[others]), share)
        found.append(block[picks.rows])
        gains.append(picks.scores)
    best = np.argsort(-np.concatenate(gains), kind="stable")[:n]
    picked, scores = np.concatenate(found)[best], np.concatenate(gains)[best]
    if len(picked) == n or not options.fill:
        return Picks(picked, scores, DUPLICATE_NOTE if len(picked) < n else None)
    spare = options.generator().choice(pool.without(picked).candidates, n - len(picked), replace=False)
    return Picks(np.append(picked, spare), np.append(scores, np.zeros(len(spare))))
