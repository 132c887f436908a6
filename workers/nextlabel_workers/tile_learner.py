"""The detector, on a project's clouds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextlabel.db.tables import Project, Source, Task
from nextlabel.evaluation.score import Score
from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.models.inputs import CloudLabels
from nextlabel.models.scoring import evaluate, predict_clouds
from nextlabel.models.training import TrainingOptions, train_detector
from nextlabel.models.weights import load_detector, save_detector
from nextlabel.schemas.sources import Split
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services.backend import Backend
from nextlabel.services.items import items_path
from nextlabel.services.jobs import Attempt
from nextlabel.services.objects import load_objects
from nextlabel.services.pool import PoolRows
from nextlabel.services.projects import tiling_of
from nextlabel.services.sources import ready_sources


class TileLearner:
    def __init__(self, backend: Backend, project: Project) -> None:
        self._backend, self._project = backend, project

    def train(self, report: Callable[[float], None]) -> None:
        options = TrainingOptions(self._project.class_sizes, **self._project.training)
        self._network = train_detector(self._labels(Split.POOL), tiling_of(self._project), options, report)

    def load(self, weights_key: str) -> None:
        self._network = load_detector(self._backend.storage.path(weights_key))

    def save(self, attempt: Attempt) -> dict[str, str]:
        with self._backend.storage.writing(attempt.key("weights")) as path:
            save_detector(self._network, path)
        return {"weights_key": attempt.key("weights")}

    def evaluate(self, split: Split) -> Score | None:
        clouds = [(each.cloud, each.objects) for each in self._labels(split)]
        return evaluate(self._network, clouds, self._project.classes)[0] if clouds else None

    def predict(
        self, sources: Sequence[Source], report: Callable[[float], None]
    ) -> Iterator[Mapping[str, NDArray[Any]]]:
        clouds = (TiledCloud(items_path(self._backend, source)) for source in sources)
        tiles = sum(source.item_count for source in sources)
        return predict_clouds(self._network, clouds, lambda done: report(done / tiles))

    def _labels(self, split: Split) -> list[CloudLabels]:
        """What is known of the split's clouds. Only those that are fully labelled can be scored against."""
        known = []
        with self._backend.read() as session:
            rows = PoolRows(session, self._project.id, ready_sources(session, self._project.id, split))
            labelled = np.split(rows.covered(Task.status == TaskStatus.SUBMITTED), rows.bounds[1:-1])
            for source, tiles in zip(rows.sources, labelled, strict=False):
                objects, _ = load_objects(session, source.id)
                if source.fully_labelled or (split == Split.POOL and (tiles.any() or len(objects))):
                    known.append(CloudLabels(TiledCloud(items_path(self._backend, source)), objects, tiles))
        return known
