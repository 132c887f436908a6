"""A labelled set of clouds. Every tile of the pool is an item."""

from pathlib import Path

import numpy as np

from nextlabel.evaluation.score import Score
from nextlabel.formats.bundle import write_bundle
from nextlabel.formats.cloud_dataset import CloudDataset
from nextlabel.formats.labels.boxes_csv import COLUMNS, box_rows
from nextlabel.formats.labels.named import to_named
from nextlabel.formats.layout import Layout
from nextlabel.formats.tables import csv_text
from nextlabel.formats.tiled_cloud import TiledCloud, write_tiled_cloud
from nextlabel.geometry.arrays import Ints
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.matching import match_objects
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.inputs import CloudLabels
from nextlabel.models.scoring import evaluate, predict_clouds
from nextlabel.models.training import TrainingOptions, train_detector
from nextlabel.models.weights import load_detector, save_detector
from nextlabel.planning import Clouds
from nextlabel.progress import Progress, counting
from nextlabel.simulation.world import Answers, Training

_WEIGHTS = "weights.safetensors"


class TileWorld:
    drives: Ints | None = None

    def __init__(self, dataset: CloudDataset, tiling: Tiling, folder: Path, report: Progress) -> None:
        self.classes, self._tiling = dataset.classes, tiling
        self._tiled = {}
        for number, cloud in enumerate(dataset.clouds):
            self._tiled[cloud.name] = write_tiled_cloud(
                cloud.file.chunks(), tiling, folder / str(number), cloud.file.name
            )
            report((number + 1) / len(dataset.clouds))
        self._pool, self._validation, self._test = (
            [cloud for cloud in dataset.clouds if cloud.split == split] for split in ("pool", "validation", "test")
        )
        self._bounds = np.cumsum([0, *(len(self._tiled[cloud.name]) for cloud in self._pool)])
        self.size = int(self._bounds[-1])
        self.clouds: Clouds | None = Clouds(
            [Layout.of(self._tiled[cloud.name]) for cloud in self._pool],
            [cloud.scan for cloud in self._pool],
            [None] * len(self.classes),
            tiling,
        )
        everything = Objects.join([cloud.objects for cloud in self._pool])
        self.pool_class_counts: Ints = np.bincount(everything.classes, minlength=len(self.classes))

    def _locate(self, rows: Ints) -> list[tuple[int, TiledCloud, int]]:
        positions = np.searchsorted(self._bounds, rows, side="right") - 1
        return [
            (position, self._tiled[self._pool[position].name], row - int(self._bounds[position]))
            for position, row in zip(positions.tolist(), rows.tolist(), strict=True)
        ]

    def answer(self, rows: Ints) -> Answers:
        return self._label(rows)[0]

    def _label(self, rows: Ints) -> tuple[Answers, list[CloudLabels]]:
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
        return Answers(new_boxes, populated, np.bincount(classes, minlength=len(self.classes))), clouds

    def describe(self, rows: Ints) -> list[dict[str, object]]:
        return [
            {"cloud": self._pool[position].name, "tile": tile}
            | dict(zip("xyz", cloud.origins[tile].tolist(), strict=True), size=self._tiling.size)
            for position, cloud, tile in self._locate(rows)
        ]

    def retrain(self, rows: Ints, training: Training) -> tuple[Score, Score]:
        folder, report = training.folder, training.report
        options = TrainingOptions(
            [None] * len(self.classes),
            steps=training.steps,
            effort=training.effort,
            ensemble=training.ensemble,
            seed=training.seed,
        )
        previous = load_detector(training.previous / _WEIGHTS) if training.previous.exists() else None
        network = train_detector(self._label(rows)[1], self._tiling, options, lambda done: report(0.9 * done), previous)
        (validation, _), (test, found) = (
            evaluate(network, [(self._tiled[cloud.name], cloud.objects) for cloud in split], self.classes)
            for split in (self._validation, self._test)
        )
        pool = [self._tiled[cloud.name] for cloud in self._pool if training.outputs]
        write_bundle(folder, predict_clouds(network, pool, counting(self.size, lambda done: report(0.9 + 0.1 * done))))
        save_detector(network, folder / _WEIGHTS)
        table: list[list[object]] = [[*COLUMNS, "score"]]
        for cloud, detections in zip(self._test, found, strict=True):
            described = box_rows(cloud.name, to_named(detections.as_objects(), self.classes, cloud.file.units))
            table += [[*row, score] for row, score in zip(described, detections.scores.tolist(), strict=True)]
        (folder / "predictions.csv").write_text(csv_text(table), encoding="utf-8")
        return validation, test
