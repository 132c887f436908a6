"""From what is known of a pool to a priced batch. The service and `simulate` both plan here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextlabel.evaluation.cost import BoxForecast, Evidence, Outcome, Rates
from nextlabel.formats.layout import Layout
from nextlabel.formats.predictions import Predictions
from nextlabel.geometry.arrays import Floats, Ints, Mask
from nextlabel.geometry.relief import richness
from nextlabel.geometry.scans import UNPOSED_SECONDS, Scan, same_objects, tile_places
from nextlabel.geometry.tiling import Tiling
from nextlabel.selection.batch import pick_count, pick_within_budget
from nextlabel.selection.pool import MODEL_FREE, Options, Picks, Pool, Prices, Strategy

_LEAST_SHARE = 0.1  # of the boxes that a labelled tile has had on average


@dataclass(frozen=True)
class Clouds:
    """What is known of a pool's clouds without a model."""

    layouts: Sequence[Layout]
    scans: Sequence[Scan]
    class_sizes: Sequence[Sequence[float] | None]
    tiling: Tiling

    @cached_property
    def richness(self) -> Floats:
        reliefs = [layout.relief for layout in self.layouts]
        return richness(np.concatenate(reliefs), self.class_sizes, self.tiling.size) if reliefs else np.empty(0)

    @cached_property
    def places(self) -> Floats:
        return tile_places(self.scans, [layout.origins for layout in self.layouts])

    def spots(self) -> Floats:
        """Tiles that could show the same object are less than 1 apart along every axis."""
        unposed = np.array([bool(scan.sequence) and scan.pose is None for scan in self.scans], bool)
        unposed, reach = (
            unposed.repeat([len(each.origins) for each in self.layouts]),
            self.tiling.size + self.tiling.margin,
        )
        scales = np.where(unposed[:, None], [2, 0, 0, 1 / UNPOSED_SECONDS], [2, 1 / reach, 1 / reach, 0])
        return np.asarray(self.places * scales)


@dataclass(frozen=True)
class Outlook:
    """A pool as it stands. The rows that `predictions` are of come first.

    history: what earlier rounds' items cost in boxes, or None where no boxes are drawn.
    """

    labelled: Mask
    drives: Ints | None
    classes: int
    predictions: Predictions
    history: Sequence[Outcome] | None
    rates: Rates
    clouds: Clouds | None = None

    @cached_property
    def _inputs(self) -> dict[str, Callable[[], Floats]]:
        predictions, clouds = self.predictions, self.clouds
        inputs: dict[str, Callable[[], Floats]] = {
            name: lambda name=name: predictions[name]  # type: ignore[misc]
            for name in predictions.names()
        }
        if clouds:
            inputs |= {"richness": lambda: clouds.richness, "places": lambda: clouds.places}
            if "boxes" in inputs and any(scan.sequence for scan in clouds.scans):
                inputs["same_objects"] = lambda: same_objects(
                    clouds.scans, predictions["boxes"], predictions.lengths("boxes")
                ).astype(float)
        return inputs

    @property
    def available(self) -> set[str]:
        return set(self._inputs)

    @cached_property
    def evidence(self) -> Evidence:
        shown = self.predictions.shown
        probabilities = None if shown is None else self.predictions["probabilities"]
        richness = self.clouds.richness if self.clouds else None
        return Evidence(self.labelled, shown, probabilities, richness, self.predictions.present)

    @cached_property
    def forecast(self) -> BoxForecast:
        if self.history is None:
            return BoxForecast.without_boxes()
        return BoxForecast.fit(self.history, self.evidence.typical())

    def pool_for(self, strategy: Strategy) -> Pool:
        """A strategy that reads the model's outputs sees only the rows that have them."""
        modelled = bool(strategy.needs - MODEL_FREE)
        rows = slice(self.predictions.items if modelled else None)
        inputs = {name: self._inputs[name]()[rows if name in MODEL_FREE else slice(None)] for name in strategy.needs}
        drives = None if self.drives is None else self.drives[rows]
        pool = Pool(self.labelled[rows], inputs, self.predictions.shown if modelled else None, drives, self.classes)
        if not modelled or (present := self.predictions.present).all():
            return pool
        return replace(pool, labelled=pool.labelled & present, among=np.flatnonzero(~pool.labelled & present))

    def _priced(self, options: Options) -> Options:
        paid = np.concatenate([np.empty(0), *(each.boxes for each in self.history or [])])
        boxes, least = self.evidence.boxes_per_detection(self.forecast.rates), paid.mean() if len(paid) else 0
        prices = Prices(self.rates.per_item, self.rates.per_box, boxes, self.forecast.rates[1], _LEAST_SHARE * least)
        return replace(options, prices=prices)

    def pick(self, strategy: Strategy, pool: Pool, size: int, options: Options) -> Picks:
        return pick_count(strategy, pool, size, self._priced(options))

    def pick_for(self, strategy: Strategy, pool: Pool, budget: float, options: Options, limit: int) -> Picks:
        return pick_within_budget(strategy, pool, budget, self.prices_of, self._priced(options), limit)

    def prices_of(self, rows: Ints) -> Floats:
        return self.rates.per_item + self.rates.per_box * self.forecast.expected_boxes(self.evidence.of(rows))
