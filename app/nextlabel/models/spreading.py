"""A frame's label also holds, less surely, for the frames just around it, up to any cut."""

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints

REACH_SECONDS = 0.55
_REACH_FRAMES = 10
_CUT_LIKENESS = 0.25
_SAMPLED_FRAMES = 2000


def spread_labels(features: Floats, times: Floats, labels: Ints) -> tuple[Ints, Ints, Floats]:
    """Frames, classes and weights to train on. The labelled frames come first, and none weighs over 1 in all.

    Nothing spreads in a drive whose neighbours are unrelated, such as a folder of photographs.
    """
    known = np.flatnonzero(labels >= 0)
    centre = features[:: max(len(features) // _SAMPLED_FRAMES, 1)].mean(axis=0, dtype=np.float32)

    def directions(rows: Ints) -> Floats:
        centred = features[rows] - centre
        return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9))

    parts = [(known, known, np.ones(len(known)))]
    pairs = np.arange(1, len(labels), max(len(labels) // _SAMPLED_FRAMES, 1))
    is_footage = len(pairs) and np.median((directions(pairs) * directions(pairs - 1)).sum(axis=1)) > _CUT_LIKENESS
    for step in (-1, 1) if is_footage else ():
        origins = reached = known
        for _ in range(_REACH_FRAMES):
            going = np.append(labels, 0)[reached + step] < 0  # either end of the drive reads the added label
            origins, reached = origins[going], reached[going] + step
            likeness = (directions(origins) * directions(reached)).sum(axis=1)
            nearness = 1 - np.abs(times[reached] - times[origins]) / REACH_SECONDS
            going = (likeness > _CUT_LIKENESS) & (nearness > 0)
            origins, reached = origins[going], reached[going]
            parts.append((reached, origins, (likeness * nearness)[going]))
    rows, sources, weights = map(np.concatenate, zip(*parts, strict=True))
    return rows, labels[sources], weights / np.maximum(np.bincount(rows, weights)[rows], 1)
