"""Whether one more round is worth it, by the curve so far."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

POOR_GAIN = 0.01
_MIN_MODELS = 3
_PLATEAU = 0.02  # a flat fit through scores that still jump about says nothing
_OLDER_WEIGHT = 0.7


@dataclass(frozen=True)
class Advice:
    gain: float  # in score
    cost: float
    stop: bool


def advise(labels: Sequence[float], costs: Sequence[float], scores: Sequence[float]) -> Advice | None:
    """For a round like the last. Each sequence has an entry a model: its cumulative labels and cost, and its score.

    Error tends to fall as a power of the labels, so a line is fitted to their logarithms. The next round's labels
    are the last one's, shrunk by as much as those had shrunk.
    """
    latest = list({count: index for index, count in enumerate(labels) if count > 0}.values())
    if len(latest) < _MIN_MODELS:
        return None
    counts, spent, errors = np.array(labels)[latest], np.array(costs)[latest], 1.001 - np.array(scores)[latest]
    weights = np.sqrt(_OLDER_WEIGHT ** np.arange(len(latest))[::-1])
    slope = min(np.polyfit(np.log(counts), np.log(errors), 1, w=weights)[0], 0)
    before, last = np.abs(np.diff(counts)[-2:])
    gain = float(errors[-1] * (1 - (1 + last * min(last / before, 1) / counts[-1]) ** slope))
    stop = gain < POOR_GAIN and float(np.ptp(errors[-_MIN_MODELS:])) < _PLATEAU
    return Advice(round(gain, 4), round(float(spent[-1] - spent[-2]), 2), stop)
