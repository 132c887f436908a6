"""Choosing frames as they go by, in bounded memory. The service, the device and `simulate` all run this."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from nextlabel.choices import Scenario
from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.selection.frames import Frames

MAX_HELD = 1000
_WINDOW_PICKS = 256  # in a drive of known length
_LIVE_WINDOW_PICKS = 64
_RECENT_FRAMES = 300
_PICKS_TO_CATCH_UP = 3

NEVER, ALWAYS = -1e300, 1e9  # scores that settle a frame's fate, whatever its rank

Pick = tuple[int, float]  # a frame's id and its score


class Holder(Protocol):
    """Holds the candidates for up to k picks."""

    def offer(self, element: Any) -> None: ...
    def held(self) -> set[int]: ...
    def choose(self, count: int) -> list[Pick]: ...


class Method(Protocol):
    """One strategy's state over one drive."""

    def elements(self, ids: list[int], frames: Frames) -> list[Any]:
        """Describe the next frames, including those that will not be offered."""

    def holder(self, k: int) -> Holder:
        """For `stream_batch`: for k picks."""

    def score(self, element: Any) -> float:
        """For `stream`: its worth, given what has been kept."""

    def keep(self, element: Any) -> None: ...


@dataclass(frozen=True)
class Quota:
    """A number of frames, or a share of the drive. `length` is how many frames to expect, where known."""

    size: int | None = None
    fraction: float | None = None
    length: int | None = None

    def share(self) -> float | None:
        if self.fraction is None and self.size is not None and self.length:
            return min(self.size / self.length, 1)
        return self.fraction

    def after(self, frames: int) -> int:
        """How many to have picked, if the drive ends after this many."""
        wanted = self.size if self.size is not None else max(math.floor((self.fraction or 0) * frames + 0.5), 1)
        return min(wanted, frames)


@dataclass
class Pass:
    """Offer each frame in turn, then call `finish`. Both return the picks that have just become final."""

    method: Method
    quota: Quota
    seen: int = 0
    picked: int = 0
    forgone: float = 0  # of the quota, for frames that were not worth it; it is not made up later

    def push(self, frame_id: int, frame: Frames) -> list[Pick]:
        return self.offer(frame_id, self.method.elements([frame_id], frame)[0])

    def offer(self, frame_id: int, element: Any) -> list[Pick]:
        raise NotImplementedError

    def held(self) -> set[int]:
        """Frames that may yet be picked. Any other can be thrown away."""
        return set()

    def finish(self) -> list[Pick]:
        return []


@dataclass
class _BatchPass(Pass):
    """Holds a bounded set and swaps. A share of an endless drive is unbounded, so it is settled in windows."""

    _holder: Holder | None = None
    _window_end: int | None = None
    _window_picks: int = 0

    def offer(self, frame_id: int, element: Any) -> list[Pick]:
        if self._holder is None:
            self._window_end, self._window_picks = self._next_window()
            self._holder = self.method.holder(max(self._window_picks, 1))
        self._holder.offer(element)
        self.seen += 1
        return self.finish() if self.seen == self._window_end else []

    def _next_window(self) -> tuple[int | None, int]:
        share, size = self.quota.share(), self.quota.size
        remaining = (self.quota.length or 0) - self.seen
        if share is None or (size is not None and remaining <= 0):
            return None, (size or 0) - self.picked - int(self.forgone)
        if remaining > 0:
            end = self.seen + math.ceil(remaining / max(math.ceil(remaining * share / _WINDOW_PICKS), 1))
        else:
            end = self.seen + math.ceil(_LIVE_WINDOW_PICKS / share)
        return end, Quota(fraction=share).after(end) - self.picked - int(self.forgone)

    def held(self) -> set[int]:
        return self._holder.held() if self._holder else set()

    def finish(self) -> list[Pick]:
        holder, self._holder = self._holder, None
        due = min(self._window_picks, self.quota.after(self.seen) - self.picked - int(self.forgone)) if holder else 0
        picks = holder.choose(due) if holder else []
        self.forgone += max(due - len(picks), 0)
        self.picked += len(picks)
        return picks


@dataclass
class _ImmediatePass(Pass):
    """Keeps a frame that ranks high among recent ones. The rank needed moves to meet the quota."""

    _recent: deque[float] = field(default_factory=lambda: deque(maxlen=_RECENT_FRAMES))

    def offer(self, frame_id: int, element: Any) -> list[Pick]:
        share, score = self.quota.share() or 0, self.method.score(element)
        if score == NEVER:
            self.seen, self.forgone = self.seen + 1, self.forgone + share
            return []
        remaining, settled = (self.quota.length or 0) - self.seen, self.picked + self.forgone
        if remaining > 0:
            rate = (self.quota.after(self.quota.length or 0) - settled) / remaining
        else:
            rate = share * (1 + (share * self.seen - settled) / _PICKS_TO_CATCH_UP)
        self._recent.append(score)
        recent = np.fromiter(self._recent, float)
        better = (np.count_nonzero(recent > score) + np.count_nonzero(recent == score) / 2) / len(recent)
        self.seen += 1
        if (better >= rate and score != ALWAYS) or self.picked == self.quota.size:
            return []
        self.picked += 1
        self.method.keep(element)
        return [(frame_id, score)]


@dataclass
class _StepPass(Pass):
    """Every k-th frame, at once."""

    def offer(self, frame_id: int, element: Any) -> list[Pick]:
        self.seen += 1
        if self.picked == self.quota.size or self.picked + 0.5 > (self.quota.share() or 0) * self.seen + 1e-9:
            return []
        self.picked += 1
        return [(frame_id, 0.0)]


def start_pass(method: Method, scenario: Scenario, quota: Quota, *, at_fixed_steps: bool = False) -> Pass:
    if scenario == Scenario.STREAM_BATCH:
        if quota.share() is None and (quota.size or 0) > MAX_HELD:
            raise TooLarge(f"A stream of unknown length holds at most {MAX_HELD:,} frames. Give a fraction instead.")
        return _BatchPass(method, quota)
    if quota.share() is None:
        raise InvalidInput(
            "To decide on each frame at once, `stream` needs a fraction, or a size and the expected number of frames."
        )
    return (_StepPass if at_fixed_steps else _ImmediatePass)(method, quota)
