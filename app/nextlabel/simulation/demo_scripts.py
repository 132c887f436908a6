"""What the demo sends for each kind of data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.formats.cloud_dataset import CloudDataset
from nextlabel.formats.dataset import Dataset
from nextlabel.formats.drive_dataset import DriveDataset
from nextlabel.formats.labels import boxes_csv, labels_csv
from nextlabel.formats.labels.named import to_named
from nextlabel.geometry.boxes import BOX_FIELDS, shifted
from nextlabel.geometry.tiling import Tiling
from nextlabel.schemas.tasks import FrameTask, TaskRead, TileTask

Json = dict[str, Any]
KnownLabels = tuple[list[Sequence[object]], list[str]]  # CSV rows, and sources known to hold no object


class TileScript:
    noun, score_name = "tiles", "AP50"

    def __init__(self, dataset: CloudDataset) -> None:
        self._dataset, self._clouds = dataset, {cloud.name: cloud for cloud in dataset.clouds}

    def project(self) -> Json:
        return {"name": self._dataset.name, "kind": "point_cloud", "classes": self._dataset.classes}

    def uploads(self) -> list[tuple[Path, Json]]:
        return [(cloud.path, {"split": cloud.split}) for cloud in self._dataset.clouds]

    def known_labels(self) -> KnownLabels:
        held_out, classes = ([cloud for cloud in self._dataset.clouds if cloud.split != "pool"], self._dataset.classes)
        rows = [
            row
            for each in held_out
            for row in boxes_csv.box_rows(each.name, to_named(each.objects, classes, each.file.units))
        ]
        return [boxes_csv.COLUMNS, *rows], [cloud.name for cloud in held_out if not len(cloud.objects)]

    def request(self, pool: int, batch: int | None) -> Json:
        return {"size": batch or min(max(pool // 12, 20), 200)}

    def answer(self, task: TaskRead) -> Json | None:
        assert isinstance(task, TileTask)
        origin = np.array(task.tile.origin)
        objects = self._clouds[task.tile.source_name].objects.shown_by(origin, Tiling(task.tile.size, 0))
        rows = zip(shifted(objects.boxes, -origin).tolist(), objects.classes, objects.ignore, strict=True)
        return {
            "boxes": [
                dict(zip(BOX_FIELDS, box, strict=True), label=self._dataset.classes[label], ignore=bool(ignore))
                for box, label, ignore in rows
            ]
        }


class FrameScript:
    noun, score_name = "frames", "accuracy"

    def __init__(self, dataset: DriveDataset) -> None:
        self._dataset, self._drives = dataset, {drive.name: drive for drive in dataset.drives}

    def project(self) -> Json:
        return {"name": self._dataset.name, "kind": "image", "classes": self._dataset.classes}

    def uploads(self) -> list[tuple[Path, Json]]:
        splits = {"initial": "pool", "stream": "pool"}
        return [
            (drive.path, {"split": splits.get(drive.split, drive.split), "sample_rate": "0"})
            for drive in self._dataset.drives
        ]

    def known_labels(self) -> KnownLabels:
        rows = [
            [drive.name, frame, self._dataset.classes[label]]
            for drive in self._dataset.of("initial", "validation", "test")
            for frame, label in drive.labels.items()
        ]
        return [labels_csv.COLUMNS, *rows], []

    def request(self, pool: int, batch: int | None) -> Json:
        return {"scenario": "stream_batch"} | ({"size": batch} if batch else {"fraction": 0.1})

    def answer(self, task: TaskRead) -> Json | None:
        """None for a frame that the data set has no label for."""
        assert isinstance(task, FrameTask)
        label = self._drives[task.frame.source_name].labels.get(task.frame.frame)
        return None if label is None else {"label": self._dataset.classes[label]}


Script = TileScript | FrameScript


def script_for(dataset: Dataset) -> Script:
    return FrameScript(dataset) if isinstance(dataset, DriveDataset) else TileScript(dataset)
