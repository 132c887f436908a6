"""Signals from how the model's outputs change over time (equations 2 and 3 of the stream paper)."""

import numpy as np

from nextlabel.geometry.arrays import Floats
from nextlabel.selection.frames import Frames, Signal
from nextlabel.selection.pool import Options


class Change:
    """Backward differences per second. A drive's first frame has none, and gets 0.

    Where a time stamp repeats or runs backward, the last good interval stands in.
    """

    def __init__(self, name: str) -> None:
        self._name, self._interval = name, 1.0
        self._last: tuple[Floats, Floats] | None = None

    def __call__(self, frames: Frames) -> Floats:
        times, values = frames["times"], frames[self._name]
        last_time, last_value = self._last or (times[:1], values[:1])
        intervals = np.append(self._interval, times - np.concatenate([last_time, times[:-1]]))
        intervals = intervals[np.maximum.accumulate(np.arange(len(intervals)) * (intervals > 0))][1:]
        self._last, self._interval = (times[-1:], values[-1:]), float(intervals[-1])
        return np.asarray(((values - np.concatenate([last_value, values[:-1]])).T / intervals).T)


class RunningZScore:
    """Against the mean and deviation of all values so far, the current one included."""

    def __init__(self) -> None:
        self._sums = np.zeros(3)

    def __call__(self, values: Floats) -> Floats:
        sums = self._sums + np.cumsum(values[:, None] ** np.arange(3), axis=0)
        self._sums = sums[-1]
        mean = sums[:, 1] / sums[:, 0]
        deviation = np.sqrt(np.maximum(sums[:, 2] / sums[:, 0] - mean**2, 0))
        return np.asarray((values - mean) / np.where(deviation > 1e-12, deviation, np.inf))


def loss(options: Options) -> Signal:
    return lambda frames: frames["losses"]


def tpl(options: Options) -> Signal:
    change = Change("losses")
    return lambda frames: np.abs(change(frames))


def tdlc(options: Options) -> Signal:
    loss_change = tpl(options) if options.absolute_change else Change("losses")
    motion, loss_z, motion_z = Change("embeddings"), RunningZScore(), RunningZScore()
    return lambda frames: loss_z(loss_change(frames)) + motion_z(np.linalg.norm(motion(frames), axis=1))
