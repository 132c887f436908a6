"""Random views of a training tile: a pasted object, flips, turns, scaling, shifts and dropped points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextlabel.geometry.arrays import Floats, Mask
from nextlabel.geometry.boxes import Objects, in_footprint, radii
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.box_coding import cell_centres
from nextlabel.models.config import DetectorConfig
from nextlabel.models.inputs import Example

_MAX_TURN = 0.25
_MAX_SHIFT = 0.1  # of the tile's side; with the turn, this stays about inside the margin
_MAX_DROPPED = 0.3
_RARITY_POWER = 0.35


@dataclass(frozen=True)
class View:
    points: Floats
    objects: Objects
    known: Mask  # (y, x) cells where no box means background


class Augmenter:
    def __init__(self, config: DetectorConfig, examples: Sequence[Example], rng: np.random.Generator) -> None:
        self._config, self._rng = config, rng
        self._tiling = Tiling(config.tile_size, 0)
        self._centres = cell_centres(config, np.indices((config.cells,) * 2)[::-1].transpose(1, 2, 0))
        self._cutouts = [cutout for example in examples for cutout in self._cut_out(example)]
        classes = Objects.join([cutout for _, cutout in self._cutouts]).classes
        self._cutout_odds = np.cumsum(np.bincount(classes)[classes] ** -_RARITY_POWER)
        yaws = Objects.join([example.objects for example in examples]).boxes[:, 6]
        # Labels that are all axis-aligned follow a convention that a turned copy would break.
        self._max_turn = _MAX_TURN if np.abs(np.sin(2 * yaws)).max(initial=0) > 0.01 else 0.0

    def _cut_out(self, example: Example) -> list[tuple[Floats, Objects]]:
        objects, points = example.objects, example.points
        cutouts = []
        for row in np.flatnonzero(~objects.ignore & self._tiling.holds(objects.boxes)):
            box = objects.boxes[row]
            inside = in_footprint(points[:, :2], box, slack=0.25 * self._config.voxel_size)
            inside &= np.abs(points[:, 2] - box[2]) <= 0.55 * box[5]
            cutouts.append((points[inside], objects[np.array([row])]))
        return cutouts

    def __call__(self, example: Example, paste: bool = True) -> View:
        rng, config = self._rng, self._config
        points, objects = example.points, example.objects
        if paste and self._cutouts and example.labelled:
            points, objects = self._paste(points, objects)

        angle, scale = rng.uniform(-1, 1) * self._max_turn, rng.uniform(0.95, 1.05)
        flips = np.where(rng.random(2) < [0 if example.from_scan else 0.5, 0.5], -1.0, 1.0)
        cos, sin = np.cos(angle), np.sin(angle)
        transform = np.diag([1, 1, scale, rng.uniform(0.8, 1.2)])
        transform[:2, :2] = np.array([[cos, sin], [-sin, cos]]) * flips[:, None] * scale
        lift = rng.normal(0, 0.25 * config.voxel_size)
        shift = np.array([*rng.uniform(-_MAX_SHIFT, _MAX_SHIFT, 2) * config.tile_size, lift, 0])
        shift[:2] -= self._overhang(example.objects) @ transform[:2, :2]

        points = points @ transform.astype(np.float32) + shift.astype(np.float32)
        keep = self._tiling.holds(points) & (rng.random(len(points)) > rng.uniform(0, _MAX_DROPPED))
        boxes = objects.boxes.copy()
        boxes[:, :3] = boxes[:, :3] @ transform[:3, :3] + shift[:3]
        boxes[:, 3:6] *= scale
        boxes[:, 6] = boxes[:, 6] * flips.prod() + angle
        before = (self._centres - shift[:2]) @ transform[:2, :2].T / scale**2
        known = self._tiling.holds(before) & example.labelled
        return View(points.compress(keep, axis=0), objects.with_boxes(boxes), known)

    def _overhang(self, objects: Objects) -> Floats:
        """How far to look toward one of the tile's objects, so that one on the edge is not always cut."""
        centres, size = objects.boxes[self._tiling.holds(objects.boxes), :2], self._config.tile_size
        centre = centres[self._rng.integers(len(centres))] if len(centres) else np.zeros(2)
        return np.asarray(np.sign(centre) * (np.abs(centre) - 0.3 * size).clip(0, 0.12 * size))

    def _paste(self, points: Floats, objects: Objects) -> tuple[Floats, Objects]:
        """Put a labelled object on a random spot, if that is free, in place of the points there."""
        its_points, cutout = self._cutouts[
            np.searchsorted(self._cutout_odds, self._rng.random() * self._cutout_odds[-1])
        ]
        spot = self._rng.uniform(-0.45, 0.45, 2) * self._config.tile_size
        gaps = np.hypot(*(objects.boxes[:, :2] - spot).T)
        if (gaps < 0.8 * (radii(objects.boxes) + radii(cutout.boxes))).any():
            return points, objects
        moved, box = its_points.copy(), cutout.boxes.copy()
        moved[:, :2] += spot - box[0, :2]
        box[0, :2] = spot
        clear = ~in_footprint(points[:, :2], box[0].astype(np.float32), slack=0.5 * self._config.voxel_size)
        return np.concatenate([points.compress(clear, axis=0), moved]), Objects.join([objects, cutout.with_boxes(box)])
