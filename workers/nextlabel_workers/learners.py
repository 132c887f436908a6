"""What the train and score jobs need from a kind of project."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from nextlabel.db.tables import ModelVersion, Project, Source
from nextlabel.evaluation.score import Score
from nextlabel.formats.bundle import Part
from nextlabel.models.devices import best_device, device_name
from nextlabel.progress import Progress
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Split
from nextlabel.services.backend import Backend
from nextlabel.services.jobs import Attempt
from nextlabel_workers.frame_learner import FrameLearner
from nextlabel_workers.tile_learner import TileLearner

logger = logging.getLogger(__name__)


class Learner(Protocol):
    """Holds a model once `train` or `load` has run. Each `report` takes the share that is done."""

    def train(self, previous: ModelVersion | None, report: Progress) -> None: ...

    def load(self, weights_key: str) -> None: ...

    def save(self, attempt: Attempt) -> dict[str, Any]:
        """The model version's storage keys, and whatever else the next training needs to know."""

    def evaluate(self, split: Split) -> Score | None:
        """None when the split has no labels to score against."""

    def predict(self, sources: Sequence[Source], report: Progress) -> Iterator[Part]:
        """Each source's part of a bundle."""


def learner_for(backend: Backend, project: Project) -> Learner:
    logger.info("This job runs on %s.", device_name(best_device()))
    return (FrameLearner if project.kind == Kind.IMAGE else TileLearner)(backend, project)
