"""A labelled set of clouds, standing in for the service's database and for its annotators."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nextlabel.evaluation.average_precision import Score
from nextlabel.formats.boxes_csv import COLUMNS, box_rows
from nextlabel.formats.bundle import write_bundle
from nextlabel.formats.dataset import Dataset
from nextlabel.formats.tables import csv_text
from nextlabel.formats.tiled_cloud import TiledCloud, write_tiled_cloud
from nextlabel.geometry.arrays import Ints
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.matching import match_objects
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.inputs import CloudLabels
from nextlabel.models.scoring import evaluate, predict_clouds
from nextlabel.models.training import TrainingOptions, train_detector


@dataclass(frozen=True)
class Answers:
    """What labelling some rows gave."""

    new_boxes: Ints  # for each row
    populated: int
    class_counts: Ints
    known: list[CloudLabels]


class TileWorld:
    def __init__(self, dataset: Dataset, tiling: Tiling, folder: Path) -> None:
        self.classes, self._tiling = dataset.classes, tiling
        self._tiled = {
            cloud.name: write_tiled_cloud(cloud.file.chunks(), tiling, folder / str(number), cloud.file.name)
            for number, cloud in enumerate(dataset.clouds)
        }
        self._pool, self._validation, self._test = (
            [cloud for cloud in dataset.clouds if cloud.split == split]
            for split in ("pool", "validation", "test")
        )
        self._bounds = np.cumsum([0, *(len(self._tiled[cloud.name]) for cloud in self._pool)])
        self.size = int(self._bounds[-1])
        everything = Objects.join([cloud.objects for cloud in self._pool])
        self.pool_class_counts = np.bincount(everything.classes, minlength=len(self.classes))

    def _locate(self, rows: Ints) -> list[tuple[int, TiledCloud, int]]:
        positions = np.searchsorted(self._bounds, rows, side="right") - 1
        return [
            (position, self._tiled[self._pool[position].name], row - int(self._bounds[position]))
            for position, row in zip(positions.tolist(), rows.tolist(), strict=True)
        ]

    def answer(self, rows: Ints) -> Answers:
        """Label the rows in order, paying once for each object as the service does."""
        known: dict[int, CloudLabels] = {}
        new_boxes, populated = np.zeros(len(rows), np.intp), 0
        for index, (position, cloud, tile) in enumerate(self._locate(rows)):
            before = known.get(position) or CloudLabels(cloud, Objects.join([]), np.zeros(len(cloud), bool))
            drawn = self._pool[position].objects.shown_by(cloud.origins[tile], self._tiling)
            new = drawn[match_objects(drawn, before.objects) < 0]
            before.labelled[tile] = True
            known[position] = CloudLabels(cloud, Objects.join([before.objects, new]), before.labelled)
            new_boxes[index] = len(new)
            populated += bool(len(drawn))
        clouds = [known[position] for position in sorted(known)]
        classes = Objects.join([each.objects for each in clouds]).classes
        return Answers(new_boxes, populated, np.bincount(classes, minlength=len(self.classes)), clouds)

    def describe(self, rows: Ints) -> list[dict[str, object]]:
        return [
            {"cloud": self._pool[position].name, "tile": tile}
            | dict(zip("xyz", cloud.origins[tile].tolist(), strict=True), size=self._tiling.size)
            for position, cloud, tile in self._locate(rows)
        ]

    def retrain(
        self,
        answers: Answers,
        seed: int,
        steps: int | None,
        folder: Path,
        score_pool: bool,
        report: Callable[[float], None],
    ) -> tuple[Score, Score]:
        """The validation and test scores. The pool's bundle and the test `predictions.csv` go in `folder`."""
        options = TrainingOptions([None] * len(self.classes), steps=steps, seed=seed)
        network = train_detector(answers.known, self._tiling, options, lambda done: report(0.9 * done))
        (validation, _), (test, found) = (
            evaluate(network, [(self._tiled[cloud.name], cloud.objects) for cloud in split], self.classes)
            for split in (self._validation, self._test)
        )
        pool = [self._tiled[cloud.name] for cloud in self._pool if score_pool]
        write_bundle(folder, predict_clouds(network, pool, lambda done: report(0.9 + 0.1 * done / self.size)))
        rows: list[list[object]] = [[*COLUMNS, "score"]]
        for cloud, detections in zip(self._test, found, strict=True):
            objects = Objects(detections.boxes, detections.classes, np.zeros(len(detections), bool))
            described = box_rows(cloud.name, objects, self.classes, cloud.file.units)
            rows += [[*row, score] for row, score in zip(described, detections.scores.tolist(), strict=True)]
        (folder / "predictions.csv").write_text(csv_text(rows), encoding="utf-8")
        return validation, test
