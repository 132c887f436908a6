"""What a model says about some sources, read from bundles as one pool.

A cloud's part holds `embeddings` per tile; `boxes`, `probabilities`, `passes` and `box_spreads` per detection;
and which tiles show which detections: `shown_counts` per tile, then `shown` per pair.
A drive's part holds one row per frame, in arrays named as in `selection.pool.Pool`.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nextlabel.formats.bundle import Bundle
from nextlabel.geometry.arrays import Ints
from nextlabel.geometry.detections import Detections

_READ_BY_EACH_CLAIM = ("shown", "boxes", "probabilities")


class Predictions:
    def __init__(self, parts: Sequence[tuple[Bundle, int]]) -> None:
        """One part per source. Parts of one bundle come together, in ascending order."""
        self._groups = [(bundle, [part for _, part in same]) for bundle, same in groupby(parts, lambda p: p[0])]
        self._mapped: dict[str, list[NDArray[Any]]] = {}

    @classmethod
    def of(cls, bundle: Bundle) -> "Predictions":
        return cls([(bundle, part) for part in range(len(bundle))])

    def names(self) -> set[str]:
        return set.intersection(*(bundle.names() for bundle, _ in self._groups)) if self._groups else set()

    def _views(self, name: str) -> list[NDArray[Any]]:
        views = self._mapped.get(name) or [view for bundle, parts in self._groups for view in bundle.read(name, parts)]
        if name in _READ_BY_EACH_CLAIM:  # the others are large, and a map holds their disk space after they are deleted
            self._mapped[name] = views
        return views

    def __getitem__(self, name: str) -> NDArray[Any]:
        views = self._views(name)
        return views[0] if len(views) == 1 else np.concatenate(views)

    def take(self, name: str, rows: Ints) -> NDArray[Any]:
        """`self[name][rows]` for ascending rows, reading no others."""
        views = self._views(name)
        starts = np.cumsum([0, *map(len, views[:-1])])
        groups = np.split(rows, np.searchsorted(rows, starts[1:]))
        return np.concatenate([view[some - start] for view, some, start in zip(views, groups, starts, strict=True)])

    def lengths(self, name: str) -> list[int]:
        """How many of the rows each source has."""
        return [length for bundle, parts in self._groups for length in bundle.lengths(name, parts)]

    @cached_property
    def items(self) -> int:
        name = next((each for each in ("present", "shown_counts", *sorted(self.names())) if each in self.names()), None)
        return sum(self.lengths(name)) if name else 0

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        """False for an item that a team's own model left out."""
        return self["present"] if "present" in self.names() else np.ones(self.items, bool)

    @cached_property
    def shown(self) -> csr_array | None:
        """(tiles, detections): true where a tile holds a detection's centre."""
        if "shown" not in self.names():
            return None
        detections = self.lengths("probabilities")
        columns = self["shown"] + (np.cumsum(detections) - detections).repeat(self.lengths("shown"))
        bounds = self._shown_bounds
        return csr_array((np.ones(len(columns), bool), columns, bounds), shape=(len(bounds) - 1, sum(detections)))

    @cached_property
    def _shown_bounds(self) -> NDArray[Any]:
        return np.append(0, np.cumsum(self["shown_counts"]))

    def predicts(self, row: int) -> bool:
        return "probabilities" in self.names() and bool(self.present[row])

    def detections(self) -> Detections:
        return Detections(self["boxes"], self["probabilities"])

    def detections_in(self, tile: int) -> Detections:
        """For the predictions of a single cloud."""
        return self.detections()[self["shown"][self._shown_bounds[tile] : self._shown_bounds[tile + 1]]]
