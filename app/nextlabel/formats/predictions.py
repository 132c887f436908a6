"""What a model says about some sources, read from bundles as one pool.

A cloud's part holds `embeddings` per tile; `boxes` and `probabilities` per merged detection; and which
tiles show which detections: `shown_counts` per tile, then `shown` per pair.
A drive's part holds one row per frame, in arrays named as in `selection.pool.Pool`.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nextlabel.formats.bundle import Bundle
from nextlabel.geometry.detections import Detections


class Predictions:
    def __init__(self, parts: Sequence[tuple[Bundle, int]]) -> None:
        """One part per source. Parts of one bundle come together, in ascending order."""
        self._groups = [(bundle, [part for _, part in same]) for bundle, same in groupby(parts, lambda p: p[0])]

    @classmethod
    def of(cls, bundle: Bundle) -> "Predictions":
        return cls([(bundle, part) for part in range(len(bundle))])

    def names(self) -> set[str]:
        return set.intersection(*(bundle.names() for bundle, _ in self._groups)) if self._groups else set()

    def __getitem__(self, name: str) -> NDArray[Any]:
        arrays = [bundle.read(name, parts) for bundle, parts in self._groups]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def _lengths(self, name: str) -> list[int]:
        return [length for bundle, parts in self._groups for length in bundle.lengths(name, parts)]

    def shown(self) -> csr_array | None:
        """(tiles, detections): true where a tile holds a detection's centre."""
        if "shown" not in self.names():
            return None
        detections = self._lengths("probabilities")
        columns = self["shown"] + (np.cumsum(detections) - detections).repeat(self._lengths("shown"))
        bounds = np.append(0, np.cumsum(self["shown_counts"]))
        return csr_array((np.ones(len(columns), bool), columns, bounds), shape=(len(bounds) - 1, sum(detections)))

    def detections(self) -> Detections:
        return Detections(self["boxes"], self["probabilities"])

    def detections_in(self, tile: int) -> Detections:
        """For the predictions of a single cloud."""
        counts = self["shown_counts"]
        start = int(counts[:tile].sum())
        return self.detections()[self["shown"][start : start + counts[tile]]]
