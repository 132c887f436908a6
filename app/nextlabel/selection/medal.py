"""MedAL (Smailagic et al. 2018) and ReDAL (Wu et al. 2021), as the tile paper describes them."""

import numpy as np

from nextlabel.choices import Metric
from nextlabel.selection.k_medoids import plus_plus
from nextlabel.selection.pool import Options, Picks, Pool, top
from nextlabel.selection.space import Space, gaps
from nextlabel.selection.uncertainty import entropy_of, per_item

_CLUSTERS, _DECAY = 150, 0.95  # ReDAL's own
_CLUSTERED_ROWS, _ITERATIONS = 3000, 15


def furthest_on_average(pool: Pool, n: int, options: Options) -> Picks:
    """One at a time, the highest mean distance to the labelled and picked items or, with none, to the candidates."""
    space, rows = Space(pool.inputs["embeddings"], options.metric), pool.candidates
    points, known = space.points(rows), np.flatnonzero(pool.labelled) if pool.labelled.any() else rows
    totals = np.sum([space.distances(gaps(points, block)).sum(axis=1) for block in space.blocks(known)], axis=0)
    gaps_from, picked, scores = space.gaps_among(points), [], []
    for count in range(len(known), len(known) + n):
        picked.append(best := int(totals.argmax()))
        scores.append(totals[best] / count)
        totals += space.distances(gaps_from(best))
        totals[best] = -np.inf
    return Picks(rows[picked], np.array(scores))


def redal(pool: Pool, n: int, options: Options) -> Picks:
    """By entropy, each item weighted down once for every more uncertain one in its k-means cluster."""
    space, rows, rng = Space(pool.inputs["embeddings"], options.metric), pool.candidates, options.generator()
    sample = np.sort(rng.permutation(rows)[:_CLUSTERED_ROWS])
    points = space.points(sample)
    centres = points[plus_plus(*Space(points, Metric.EUCLIDEAN).held(np.arange(len(sample))), _CLUSTERS, rng)]
    for _ in range(_ITERATIONS):
        members = gaps(points, centres).argmin(axis=1) == np.arange(len(centres))[:, None]
        members = members[members.any(axis=1)]
        centres = members @ points / members.sum(axis=1, keepdims=True)
    clusters = np.concatenate([gaps(block, centres).argmin(axis=1) for block in space.blocks(rows)])
    scores = per_item(pool, entropy_of(pool.inputs["probabilities"]))
    order = np.lexsort((-scores[rows], clusters))
    scores[rows[order]] *= _DECAY ** (np.arange(len(rows)) - np.searchsorted(clusters[order], clusters[order]))
    return top(pool, scores, n)
