"""K-Medoids with one cluster per class, and no n x n matrix."""

import numpy as np

from nextlabel.choices import Metric
from nextlabel.geometry.arrays import Floats, Ints, largest
from nextlabel.selection.pool import Options, Picks, Pool
from nextlabel.selection.space import ROWS_PER_BLOCK, Space, gaps, snap

_MAX_ITERATIONS = 300
_TRIALS, _CONTENDERS, _MEDIAN_STEPS = 12, 48, 2


def k_medoids(pool: Pool, n: int, options: Options) -> Picks:
    """An even quota from each cluster, nearest its medoid first. Scores are distances to the medoid."""
    space, rows = Space(pool.inputs["embeddings"], options.metric).held(pool.candidates)
    start = plus_plus(space, rows, min(pool.classes, len(rows)), options.generator())
    _, clusters, distances = alternate(space, rows, start)
    # Taking turns gives every cluster the same quota, and hands on what a small one cannot fill.
    by_cluster = np.lexsort((distances, clusters))
    turn = np.empty(len(rows), np.intp)
    turn[by_cluster] = np.arange(len(rows)) - np.searchsorted(clusters[by_cluster], clusters[by_cluster])
    chosen = np.lexsort((distances, turn))[:n]
    return Picks(pool.candidates[chosen], distances[chosen])


def _mean(space: Space, rows: Ints) -> Floats:
    return np.asarray(np.sum([points.sum(axis=0) for points in space.blocks(rows)], axis=0) / len(rows))


def plus_plus(space: Space, rows: Ints, k: int, rng: np.random.Generator) -> Ints:
    """The k-medoids++ start, as positions in `rows`. It has fewer than k when fewer rows differ.

    Each is the best of a few draws and of the most central rows, which draws by distance would seldom reach.
    """
    medoids: list[int] = []
    nearest, odds = np.full(len(rows), np.inf), np.ones(len(rows))
    central = largest(-space.gaps_to(rows, _mean(space, rows)[None])[:, 0], _TRIALS)
    to_central = space.gaps_to(rows, space.points(rows[central]))
    while len(medoids) < k and odds.any():
        drawn = rng.choice(len(rows), _TRIALS, p=odds / odds.sum())
        to_each = np.hstack([space.gaps_to(rows, space.points(rows[drawn])), to_central])
        after = np.minimum(nearest[:, None], space.distances(to_each))
        best = after.sum(axis=0).argmin()
        medoids.append(int(np.append(drawn, central)[best]))
        nearest, odds = after[:, best], after[:, best] ** 2
    return np.array(medoids)


def alternate(space: Space, rows: Ints, start: Ints) -> tuple[Ints, Ints, Floats]:
    """Assign and update until no medoid moves. Returns the medoids, and each row's cluster and distance."""
    medoids = start.copy()
    settled: dict[int, Ints] = {}
    for _ in range(_MAX_ITERATIONS):
        to_medoids = space.gaps_to(rows, space.points(rows[medoids]))
        clusters = to_medoids.argmin(axis=1)
        before = medoids.copy()
        for cluster, medoid in enumerate(before):
            members = np.flatnonzero(clusters == cluster)
            if medoid in members and not np.array_equal(members, settled.get(cluster, members[:0])):
                medoids[cluster] = members[_medoid(*space.held(rows[members]), int(np.searchsorted(members, medoid)))]
                settled[cluster] = members
        if np.array_equal(medoids, before):
            break
    return medoids, clusters, space.distances(to_medoids.min(axis=1))


def _medoid(space: Space, members: Ints, current: int) -> int:
    """The position of the member with the least total distance to the rest. `current` keeps a tie.

    Under cosine and correlation that is the one nearest the mean. Under Euclidean, those nearest the geometric
    median contend for it, as trying all would take time in the square of their number.
    """
    centre = _mean(space, members)
    costs = space.gaps_to(members, centre[None])[:, 0]
    if space.metric == Metric.EUCLIDEAN:
        for _ in range(_MEDIAN_STEPS):  # Weiszfeld's
            pulls = np.split(1 / np.sqrt(costs + 1e-12), range(ROWS_PER_BLOCK, len(members), ROWS_PER_BLOCK))
            centre = np.sum(list(map(np.matmul, pulls, space.blocks(members))), axis=0) / sum(map(np.sum, pulls))
            costs = space.gaps_to(members, centre[None])[:, 0]
        tried = np.append(np.argsort(costs, kind="stable")[:_CONTENDERS], current)
        contenders, costs = space.points(members[tried]), np.full(len(members), np.inf)
        totals = np.sum([np.sqrt(gaps(points, contenders)).sum(axis=0) for points in space.blocks(members)], axis=0)
        costs[tried] = snap(totals / len(members))
    return int(costs.argmin()) if costs.min() < costs[current] else current
