"""Core Set and Furthest Nearest Neighbours: the textbook picks, without touching every row for every pick."""

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.selection.pool import Options, Picks, Pool
from nextlabel.selection.space import ROWS_PER_BLOCK, Space

_SHORTLIST = 1024


def core_set(pool: Pool, n: int, options: Options) -> Picks:
    """From the candidate nearest their centre. It ignores the labelled set."""
    embeddings, rows = pool.inputs["embeddings"], pool.candidates
    space = Space(embeddings, options.metric)
    blocks = np.split(rows, range(ROWS_PER_BLOCK, len(rows), ROWS_PER_BLOCK))
    centre = np.sum([embeddings[block].sum(axis=0, dtype=float) for block in blocks], axis=0) / len(rows)
    first = np.argmin(space.nearest_gaps(rows, space.place(centre[None])), keepdims=True)
    rest = furthest_first(space, np.delete(rows, first), rows[first], n - 1)
    first_score = rest.scores.max(initial=0)
    return Picks(np.append(rows[first], rest.rows), np.append(first_score, rest.scores))


def fnn(pool: Pool, n: int, options: Options) -> Picks:
    """From the labelled set, or as `core_set` while there is none."""
    if not pool.labelled.any():
        return core_set(pool, n, options)
    space = Space(pool.inputs["embeddings"], options.metric)
    return furthest_first(space, pool.candidates, np.flatnonzero(pool.labelled), n)


def furthest_first(space: Space, rows: Ints, start: Ints, n: int) -> Picks:
    """Pick, n times, the row furthest from `start` and the earlier picks. Scores are those distances.

    A row's gap only falls as centres are added, so a stale gap is an upper bound. Picks are made among a
    shortlist for as long as its winner beats the best outsider's bound, and only rows whose bound could
    get them on to the next shortlist are brought up to date.
    """
    if not n:
        return Picks(rows[:0], np.empty(0))
    bounds = space.nearest_gaps(rows, space.points(start))
    centres = np.empty((n, space.points(rows[:1]).shape[1]))
    compared = np.zeros(len(rows), np.intp)  # how many of `centres` each bound accounts for
    picked: list[int] = []
    scores: list[float] = []
    while len(picked) < n:
        leaders = _refresh_leaders(space, rows, bounds, compared, centres[: len(picked)])
        shortlist = np.sort(leaders[:_SHORTLIST])
        outsider = (bounds[leaders[-1]], -leaders[-1]) if len(leaders) > _SHORTLIST else (-1.0, 0)
        points, gaps = space.points(rows[shortlist]), bounds[shortlist]
        gaps_from = space.gaps_among(points)
        while len(picked) < n:
            best = int(gaps.argmax())
            if gaps[best] < 0 or (gaps[best], -shortlist[best]) < outsider:
                break
            centres[len(picked)] = points[best]
            picked.append(int(shortlist[best]))
            scores.append(gaps[best])
            np.minimum(gaps, gaps_from(best), out=gaps)
            gaps[best] = -1
        bounds[shortlist], compared[shortlist] = gaps, len(picked)
    return Picks(rows[picked], space.distances(np.array(scores)))


def _refresh_leaders(space: Space, rows: Ints, bounds: Floats, compared: Ints, centres: Floats) -> Ints:
    """The shortlist, best first, and then the best outsider. Updates `bounds` and `compared` in place."""
    width = 2 * _SHORTLIST
    while True:
        leaders = _largest(bounds, _SHORTLIST + 1)
        if (compared[leaders] == len(centres)).all():
            return leaders
        contenders = _largest(bounds, width)
        for count in np.unique(compared[contenders]):
            if count < len(centres):
                stale = np.sort(contenders[compared[contenders] == count])
                bounds[stale] = np.minimum(bounds[stale], space.nearest_gaps(rows[stale], centres[count:]))
        compared[contenders] = len(centres)
        width *= 2


def _largest(values: Floats, count: int) -> Ints:
    """Indices of the `count` largest values, largest first, with ties to the lower index."""
    count = min(count, len(values))
    reaching = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return reaching[np.argsort(-values[reaching], kind="stable")[:count]]
