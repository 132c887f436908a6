"""Gathering the first stage's proposals while it trains, for the refiner to learn from."""

from collections.abc import Sequence

import numpy as np

from nextlabel.geometry.arrays import Floats
from nextlabel.models.augmentation import View
from nextlabel.models.config import DetectorConfig
from nextlabel.models.crops import Crops, corrected, crop, nearest_objects
from nextlabel.models.detector import boxes_at, peaks
from nextlabel.models.refiner import Lessons
from nextlabel.models.voxelnet import Maps

_PER_VIEW = 6
_MISS = np.array([0.08, 0.08, 0.08, 0.1, 0.1, 0.1, 0.1])
_INNER_SHARE = 0.42  # of the tile's side, each way: further out, a crop lacks its surroundings


class Notebook:
    def __init__(self, config: DetectorConfig, rng: np.random.Generator) -> None:
        self._config, self._rng = config, rng
        self._pages: list[Lessons] = []

    def note(self, maps: Maps, views: Sequence[View]) -> None:
        tiles, boxes = boxes_at(self._config, maps, peaks(maps))
        for index, view in enumerate(views):
            self._note_view(view, boxes[tiles == index])

    def _note_view(self, view: View, proposed: Floats) -> None:
        config, objects = self._config, view.objects
        # An object that nothing was proposed for, such as one of a rare class, gets a made-up proposal.
        missed = ~objects.ignore & ~np.isin(np.arange(len(objects)), nearest_objects(proposed, objects))
        made_up = corrected(objects.boxes[missed], self._rng.normal(0, _MISS, (missed.sum(), 7)))
        boxes = np.concatenate([proposed, made_up])
        boxes = boxes[np.abs(boxes[:, :2]).max(axis=1) < _INNER_SHARE * config.tile_size]
        nearest = nearest_objects(boxes, objects)
        columns, rows = (boxes[:, :2] / config.voxel_size + config.cells / 2).astype(np.intp).T
        usable = np.where(nearest < 0, view.known[rows, columns], ~np.append(objects.ignore, True)[nearest])
        kept = self._rng.permutation(np.flatnonzero(usable))[:_PER_VIEW]
        if len(kept):
            boxes, nearest = boxes[kept], nearest[kept]
            targets = boxes.copy()
            targets[nearest >= 0] = objects.boxes[nearest[nearest >= 0]]
            classes = np.append(objects.classes, config.classes)[nearest]
            self._pages.append(Lessons(crop(view.points, boxes), classes, targets))

    def lessons(self) -> Lessons | None:
        pages = self._pages
        if not pages:
            return None
        classes, targets = (np.concatenate(each) for each in zip(*((p.classes, p.targets) for p in pages), strict=True))
        return Lessons(Crops.join([page.crops for page in pages]), classes, targets)
