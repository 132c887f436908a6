"""A labelled set of drives. Every frame that has a label is an item."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nextlabel.errors import InvalidInput
from nextlabel.evaluation.score import Score
from nextlabel.formats.bundle import write_bundle
from nextlabel.formats.drive import open_footage
from nextlabel.formats.drive_dataset import DriveDataset, LabelledDrive
from nextlabel.formats.footage import Shot
from nextlabel.formats.images import network_pixels
from nextlabel.formats.labels.labels_csv import COLUMNS
from nextlabel.formats.tables import csv_text
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.models.backbone import Backbone, frame_features
from nextlabel.models.frame_model import DriveLabels, train_frame_model
from nextlabel.planning import Clouds
from nextlabel.progress import Progress
from nextlabel.simulation.world import Answers, Training


@dataclass(frozen=True)
class _Embedded:
    name: str
    numbers: list[int]
    times: Floats
    labels: Ints
    features_file: Path

    def labelled(self, labels: Ints | None = None) -> DriveLabels:
        return DriveLabels(np.load(self.features_file), self.times, self.labels if labels is None else labels)


class FrameWorld:
    clouds: Clouds | None = None

    def __init__(self, dataset: DriveDataset, backbone: Backbone, cache: Path, report: Progress) -> None:
        """Features are kept in `cache`, so that a resumed run does not compute them again."""
        self.classes, self._fingerprint = dataset.classes, backbone.fingerprint
        cache.mkdir(parents=True, exist_ok=True)
        embedded = {}
        for number, drive in enumerate(dataset.drives):
            embedded[drive.name] = _embed(drive, backbone, cache / str(number))
            report((number + 1) / len(dataset.drives))
        self._pool, self._validation, self._test = (
            [embedded[drive.name] for drive in dataset.of(*splits)]
            for splits in (("initial", "stream"), ("validation",), ("test",))
        )
        lengths = [len(drive.numbers) for drive in self._pool]
        self._bounds, self.size = np.cumsum(lengths), sum(lengths)
        self.drives: Ints | None = np.maximum(np.arange(len(lengths)) + 1 - len(dataset.of("initial")), 0).repeat(
            lengths
        )
        self._labels = np.concatenate([drive.labels for drive in self._pool])
        self.pool_class_counts: Ints = np.bincount(self._labels, minlength=len(self.classes))

    def answer(self, rows: Ints) -> Answers:
        return Answers(np.zeros(len(rows), np.intp), 0, np.bincount(self._labels[rows], minlength=len(self.classes)))

    def describe(self, rows: Ints) -> list[dict[str, object]]:
        places = [(drive.name, number) for drive in self._pool for number in drive.numbers]
        return [dict(zip(COLUMNS, places[row], strict=False)) for row in rows]

    def retrain(self, rows: Ints, training: Training) -> tuple[Score, Score]:
        known = np.full(self.size, -1)
        known[rows] = self._labels[rows]
        drives = [
            drive.labelled(labels) for drive, labels in zip(self._pool, np.split(known, self._bounds[:-1]), strict=True)
        ]
        model = train_frame_model(
            drives,
            len(self.classes),
            self._fingerprint,
            steps=training.steps,
            seed=training.seed,
            report=training.report,
            outputs=training.outputs,
        )
        parts = (
            [*model.predict(each.features, training.outputs), {"times": drive.times}]
            for drive, each in zip(self._pool, drives, strict=True)
        )
        write_bundle(training.folder, parts)
        (validation, _), (test, probabilities) = (
            model.evaluate([drive.labelled() for drive in split], self.classes)
            for split in (self._validation, self._test)
        )
        predictions = [
            [drive.name, number, self.classes[row.argmax()], float(row.max())]
            for drive, of_drive in zip(self._test, probabilities, strict=True)
            for number, row in zip(drive.numbers, of_drive, strict=True)
        ]
        (training.folder / "predictions.csv").write_text(
            csv_text([[*COLUMNS, "score"], *predictions]), encoding="utf-8"
        )
        return validation, test


def _embed(drive: LabelledDrive, backbone: Backbone, stem: Path) -> _Embedded:
    numbers, times, features_file = [], [], stem.with_suffix(".npy")

    def labelled_shots() -> Iterator[Shot]:
        for shot in open_footage(drive.path).shots():
            if shot.number in drive.labels:
                numbers.append(shot.number)
                times.append(shot.time)
                yield shot
        if missing := set(drive.labels).difference(numbers):
            raise InvalidInput(f"labels.csv labels frame {min(missing)} of '{drive.name}', which has no such frame.")

    if features_file.exists():
        list(labelled_shots())
    else:
        pixels = (network_pixels(shot.picture()) for shot in labelled_shots())
        np.save(stem.with_suffix(".partial.npy"), frame_features(backbone, pixels, lambda count: None))
        stem.with_suffix(".partial.npy").replace(features_file)
    return _Embedded(drive.name, numbers, np.array(times), np.array([drive.labels[n] for n in numbers]), features_file)
