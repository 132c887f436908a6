"""The detector, on a project's clouds."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nextlabel.db.tables import ModelVersion, Project, Source, Task
from nextlabel.evaluation.score import Score
from nextlabel.formats.bundle import Part
from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.models.inputs import CloudLabels
from nextlabel.models.scoring import evaluate, predict_clouds
from nextlabel.models.training import TrainingOptions, train_detector
from nextlabel.models.weights import load_detector, save_detector
from nextlabel.progress import Progress, counting
from nextlabel.schemas.sources import Split
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services.backend import Backend
from nextlabel.services.holdout import Holdout
from nextlabel.services.items import items_path
from nextlabel.services.jobs import Attempt
from nextlabel.services.objects import load_objects
from nextlabel.services.pool import PoolRows
from nextlabel.services.projects import tiling_of
from nextlabel.services.sources import ready_sources


class TileLearner:
    def __init__(self, backend: Backend, project: Project) -> None:
        self._backend, self._project = backend, project

    def train(self, previous: ModelVersion | None, report: Progress) -> None:
        """It goes on from the last weights, unless they may have seen what is now meant for scoring."""
        options, labels = TrainingOptions(self._project.class_sizes, **self._project.training), self._labels(Split.POOL)
        self._taught = {"sources": list(labels), "held_out": self._held_out, "training": self._project.training}
        start = None
        if previous and previous.weights_key and (before := previous.taught):
            is_same = before | {"sources": None} == self._taught | {"sources": None}
            if is_same and labels.keys() >= set(before["sources"]):
                start = load_detector(self._backend.storage.path(previous.weights_key))
        self._network = train_detector(list(labels.values()), tiling_of(self._project), options, report, start)

    def load(self, weights_key: str) -> None:
        self._network = load_detector(self._backend.storage.path(weights_key))

    def save(self, attempt: Attempt) -> dict[str, Any]:
        with self._backend.storage.writing(attempt.key("weights")) as path:
            save_detector(self._network, path, {"classes": self._project.classes, "tiling": self._project.tiling})
        return {"weights_key": attempt.key("weights"), "taught": self._taught}

    def evaluate(self, split: Split) -> Score | None:
        clouds = [(each.cloud, each.objects) for each in self._labels(split).values()]
        return evaluate(self._network, clouds, self._project.classes)[0] if clouds else None

    def predict(self, sources: Sequence[Source], report: Progress) -> Iterator[Part]:
        clouds = (TiledCloud(items_path(self._backend, source)) for source in sources)
        tiles = sum(source.item_count for source in sources)
        return predict_clouds(self._network, clouds, counting(tiles, report))

    def _labels(self, split: Split) -> dict[int, CloudLabels]:
        """What is known of each of the split's clouds. Only those that are fully labelled can be scored against."""
        known = {}
        with self._backend.read() as session:
            rows = PoolRows(session, self._project.id, ready_sources(session, self._project.id, split))
            holdout = Holdout(session, self._project, rows)
            self._held_out = zlib.crc32(repr(rows.item_ids(np.flatnonzero(holdout.held))).encode())
            masks = (rows.covered(Task.status == TaskStatus.SUBMITTED), holdout.guarded())
            for source, tiles, guarded in zip(
                rows.sources, *(np.split(m, rows.bounds[1:-1]) for m in masks), strict=False
            ):
                objects = load_objects(session, source.id)
                if source.fully_labelled or (split == Split.POOL and (tiles.any() or len(objects))):
                    cloud = TiledCloud(items_path(self._backend, source))
                    known[source.id] = CloudLabels(cloud, objects, tiles).without(guarded)
        return known
