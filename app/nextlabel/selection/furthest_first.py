"""Core Set and Furthest Nearest Neighbours: the textbook picks, without touching every row for every pick."""

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints, largest, run_starts
from nextlabel.selection.pool import Options, Picks, Pool
from nextlabel.selection.space import ROWS_PER_BLOCK, Space

_SHORTLIST = 512
_CENTRES_PER_STEP, _ROWS_PER_STEP = 256, 4096


def core_set(pool: Pool, n: int, options: Options) -> Picks:
    """From the candidate nearest their centre. It ignores the labelled set."""
    embeddings, rows = pool.inputs["embeddings"], pool.candidates
    space = Space(embeddings, options.metric)
    blocks = np.split(rows, range(ROWS_PER_BLOCK, len(rows), ROWS_PER_BLOCK))
    centre = np.sum([embeddings[block].sum(axis=0, dtype=float) for block in blocks], axis=0) / len(rows)
    first = np.argmin(space.gaps_to(rows, space.place(centre[None]))[:, 0], keepdims=True)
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
    # Any order gives the same picks, and a mixed one lowers the bounds soonest.
    search = _Search(space, rows, space.points(np.random.default_rng(0).permutation(start)), n)
    picked: list[int] = []
    scores: list[float] = []
    while len(picked) < n:
        leaders = search.leaders()
        shortlist = np.sort(leaders[:_SHORTLIST])
        outsider = (search.bounds[leaders[-1]], -leaders[-1]) if len(leaders) > _SHORTLIST else (-1.0, 0)
        points, gaps = space.points(rows[shortlist]), search.bounds[shortlist]
        gaps_from = space.gaps_among(points)
        while len(picked) < n:
            best = int(gaps.argmax())
            if gaps[best] < 0 or (gaps[best], -shortlist[best]) < outsider:
                break
            search.add_centre(points[best])
            picked.append(int(shortlist[best]))
            scores.append(gaps[best])
            np.minimum(gaps, gaps_from(best), out=gaps)
            gaps[best] = -1
        search.bounds[shortlist], search.compared[shortlist] = gaps, search.count
    return Picks(rows[picked], space.distances(np.array(scores)))


class _Search:
    """Each row has a bound on its gap, from the first `compared` of the `count` centres."""

    def __init__(self, space: Space, rows: Ints, start: Floats, room: int) -> None:
        self._space, self._rows, self._centres, self.count = space, rows, np.pad(start, ((0, room), (0, 0))), len(start)
        self.bounds, self.compared = np.full(len(rows), np.inf), np.zeros(len(rows), np.intp)
        self._catch_up(np.arange(len(rows)), np.inf)

    def add_centre(self, point: Floats) -> None:
        self._centres[self.count] = point
        self.count += 1

    def leaders(self) -> Ints:
        """The shortlist, best first, and then the best outsider."""
        width, floor = _SHORTLIST + 1, -np.inf
        while True:
            contenders = largest(self.bounds, width)
            leaders = contenders[largest(self.bounds[contenders], _SHORTLIST + 1)]
            if (self.compared[leaders] == self.count).all():
                return leaders[np.argsort(-self.bounds[leaders], kind="stable")]
            stale = contenders[(self.compared[contenders] < self.count) & (self.bounds[contenders] >= floor)]
            stale = stale[np.argsort(self.compared[stale], kind="stable")]
            for group in filter(len, np.split(stale, run_starts(self.compared[stale]))):
                self._catch_up(group, floor)
            exact = self.bounds[self.compared == self.count]
            if len(exact) > _SHORTLIST:
                floor = np.partition(exact, -_SHORTLIST - 1)[-_SHORTLIST - 1]
            width *= 2

    def _catch_up(self, stale: Ints, floor: float) -> None:
        """Rows that are equally far behind meet further centres, until they have met all or fall under `floor`."""
        first = int(self.compared[stale[0]])
        for live in np.split(stale, range(_ROWS_PER_STEP, len(stale), _ROWS_PER_STEP)):
            points = self._space.placed(self._rows[live])
            for step in range(first, self.count, _CENTRES_PER_STEP):
                end = min(step + _CENTRES_PER_STEP, self.count)
                bounds = np.minimum(self.bounds[live], self._space.nearest_gaps(points, self._centres[step:end]))
                self.bounds[live], self.compared[live] = bounds, end
                going = bounds >= floor
                if end == self.count or not going.any():
                    break
                if going.mean() < 0.7:  # copying the rest costs about as much as a step
                    live, points = live[going], points[going]
