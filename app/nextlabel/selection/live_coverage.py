"""`coverage` in one pass over a drive."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from nextlabel.geometry.arrays import Floats
from nextlabel.selection.coverage import DUPLICATE_GAP, STILL, Shots, cover_shots, doubt_of, looks_input, looks_of
from nextlabel.selection.frames import Frames
from nextlabel.selection.one_pass import ALWAYS, NEVER, Holder, Pick
from nextlabel.selection.pool import Options
from nextlabel.selection.space import squared_lengths

_SHOTS_PER_PICK = 4
_KEPT_IN_MIND = 64
_FRAMES_OF_A_STOP = 10


@dataclass
class _Shot:
    """Consecutive frames, and the one that stands for them."""

    id: int
    look: Floats
    moment: float
    weight: float
    mean: Floats
    still_for: int  # frames since anything moved

    def merging_cost(self, other: "_Shot") -> float:
        """Ward's criterion, with a little for time, so that it also works without looks."""
        gap = self.mean - other.mean
        spread = float(gap @ gap) + (DUPLICATE_GAP * float(self.mean @ self.mean) or 1)
        return spread * self.weight * other.weight / (self.weight + other.weight)

    def absorb(self, other: "_Shot") -> None:
        total = self.weight + other.weight
        self.mean = (self.weight * self.mean + other.weight * other.mean) / total
        mine, theirs = squared_lengths(np.stack([self.look, other.look]) - self.mean)
        if (theirs, self.weight) < (mine, other.weight):
            self.id, self.look, self.moment = other.id, other.look, other.moment
        self.weight = total


class _Shortlist:
    """When too many shots are held, the two neighbours that are most alike become one."""

    def __init__(self, k: int, fill: bool) -> None:
        self._limit, self._fill = _SHOTS_PER_PICK * k, fill
        self._shots: list[_Shot] = []
        self._costs: list[float] = []  # of merging each shot with the next

    def offer(self, element: _Shot) -> None:
        shots, costs = self._shots, self._costs
        costs += [last.merging_cost(element) for last in shots[-1:]]
        shots.append(element)
        if len(shots) > self._limit:
            index = costs.index(min(costs))
            shots[index].absorb(shots.pop(index + 1))
            del costs[index]
            for pair in range(max(index - 1, 0), min(index + 1, len(costs))):
                costs[pair] = shots[pair].merging_cost(shots[pair + 1])

    def held(self) -> set[int]:
        return {shot.id for shot in self._shots}

    def choose(self, count: int) -> list[Pick]:
        if count <= 0 or not self._shots:
            return []
        looks, moments, weights = zip(*((each.look, each.moment, each.weight) for each in self._shots), strict=True)
        found = cover_shots(Shots(np.stack(looks), np.array(moments), np.array(weights)), count)
        picks = {self._shots[row].id: gain for row, gain in zip(found.rows, found.scores.tolist(), strict=True)}
        spare = [(each.id, 0.0) for each in self._shots if self._fill and each.id not in picks]
        return [*picks.items(), *spare][:count]


class Covering:
    def __init__(self, options: Options) -> None:
        self._options, self._moment, self._kept_at = options, 0.0, 0.0
        self._still_for = 0
        self._last: Floats | None = None
        self._kept: deque[Floats] = deque(maxlen=_KEPT_IN_MIND)

    def elements(self, ids: list[int], frames: Frames) -> list[_Shot]:
        seen = looks_input(frames.arrays)
        looks = looks_of(frames[seen], self._options.metric) if seen else np.empty((frames.count, 0))
        doubts = doubt_of(frames["probabilities"]) if "probabilities" in frames.arrays else np.ones(frames.count)
        shots = []
        for frame_id, look, doubt in zip(ids, looks, doubts.tolist(), strict=True):
            motion = STILL if self._last is not None and self._repeats(look, self._last[None]) else 1
            self._last = self._last if motion == STILL else look
            self._moment += motion
            self._still_for = self._still_for + 1 if motion == STILL else 0
            shots.append(_Shot(frame_id, look, self._moment, motion * doubt, look, self._still_for))
        return shots

    @staticmethod
    def _repeats(look: Floats, others: Floats) -> bool:
        return bool(len(look) and squared_lengths(others - look).min() <= DUPLICATE_GAP * (look @ look))

    def holder(self, k: int) -> Holder:
        return _Shortlist(k, self._options.fill)

    def score(self, element: _Shot) -> float:
        """It grows with the time since the last kept frame, and with the distance to the recent ones."""
        kept = np.stack(self._kept) if self._kept else None
        repeats = kept is not None and self._repeats(element.look, kept)
        if element.still_for == _FRAMES_OF_A_STOP and not repeats:
            return ALWAYS  # one frame for the whole stop
        if repeats or element.still_for:
            return 0.0 if self._options.fill else NEVER
        novelty = 1 if kept is None or not kept.size else float(squared_lengths(kept - element.look).min()) ** 0.25
        return float((element.moment - self._kept_at) * novelty * element.weight**0.5)

    def keep(self, element: _Shot) -> None:
        self._kept.append(element.look)
        self._kept_at = element.moment
