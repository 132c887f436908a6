"""K-Medoids with one cluster per class, and no n x n matrix."""

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.selection.pool import Metric, Options, Picks, Pool
from nextlabel.selection.space import Space, gaps, snap, squared_lengths

_MAX_ITERATIONS = 300
_CONTENDERS_PER_BLOCK = 32


def k_medoids(pool: Pool, n: int, options: Options) -> Picks:
    """An even quota from each cluster, nearest its medoid first. Scores are distances to the medoid."""
    space, rows = Space(pool.inputs["embeddings"], options.metric), pool.candidates
    start = plus_plus(space, rows, min(pool.classes, len(rows)), options.generator())
    _, clusters, distances = alternate(space, rows, start)
    # Taking turns gives every cluster the same quota, and hands on what a small one cannot fill.
    by_cluster = np.lexsort((distances, clusters))
    turn = np.empty(len(rows), np.intp)
    turn[by_cluster] = np.arange(len(rows)) - np.searchsorted(clusters[by_cluster], clusters[by_cluster])
    chosen = np.lexsort((distances, turn))[:n]
    return Picks(rows[chosen], distances[chosen])


def plus_plus(space: Space, rows: Ints, k: int, rng: np.random.Generator) -> Ints:
    """The k-medoids++ start, as positions in `rows`. It has fewer than k when fewer rows differ."""
    medoids = [int(rng.integers(len(rows)))]
    nearest = np.full(len(rows), np.inf)
    while len(medoids) < k:
        nearest = np.minimum(nearest, space.nearest_gaps(rows, space.points(rows[medoids[-1:]])))
        odds = space.distances(nearest) ** 2
        if not odds.any():
            break
        medoids.append(int(rng.choice(len(rows), p=odds / odds.sum())))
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
                costs = _costs(space, rows[members])
                if costs.min() < costs[np.searchsorted(members, medoid)]:
                    medoids[cluster] = members[costs.argmin()]
                settled[cluster] = members
        if np.array_equal(medoids, before):
            break
    return medoids, clusters, space.distances(to_medoids.min(axis=1))


def _costs(space: Space, members: Ints) -> Floats:
    """A value that rises with each member's total distance to the rest; inf where it cannot be least."""
    mean = np.sum([points.sum(axis=0) for points in space.blocks(members)], axis=0) / len(members)
    if space.metric != Metric.EUCLIDEAN:
        return space.nearest_gaps(members, mean[None])

    floors = _mean_distance_floors(space, members, mean)
    order = np.argsort(floors, kind="stable")
    costs = np.full(len(members), np.inf)
    done, width = 0, _CONTENDERS_PER_BLOCK
    while done < len(members) and floors[order[done]] <= costs.min() * (1 + 1e-6):
        block = order[done : done + width]
        contenders = space.points(members[block])
        totals = np.sum([np.sqrt(gaps(points, contenders)).sum(axis=0) for points in space.blocks(members)], axis=0)
        costs[block] = snap(totals / len(members))
        done, width = done + width, min(2 * width, 1024)
    return costs


def _mean_distance_floors(space: Space, members: Ints, mean: Floats) -> Floats:
    """Hölder's inequality gives E[d] >= E[d^2]^1.5 / E[d^4]^0.5, and both moments come from sums."""
    count = len(members)
    covariance, skew = np.zeros((len(mean), len(mean))), np.zeros(len(mean))
    spread = spread_squared = 0.0
    for points in space.blocks(members):
        centred = points - mean
        lengths = squared_lengths(centred)
        covariance += centred.T @ centred / count
        skew += lengths @ centred / count
        spread += lengths.sum() / count
        spread_squared += float(lengths @ lengths) / count
    floors = []
    for points in space.blocks(members):
        centred = points - mean
        lengths = squared_lengths(centred)
        fourth = lengths**2 + 2 * lengths * spread + spread_squared
        fourth += 4 * np.einsum("ij,ij->i", centred @ covariance - skew, centred)
        floors.append((lengths + spread) ** 1.5 / np.sqrt(np.maximum(fourth, 1e-300)))
    return np.concatenate(floors)
