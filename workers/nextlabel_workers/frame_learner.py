"""The frame classifier, on a project's drives. A drive's features are computed once and kept."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.db.tables import ModelVersion, Project, Source
from nextlabel.errors import Conflict
from nextlabel.evaluation.score import Score
from nextlabel.formats.bundle import Part
from nextlabel.formats.images import network_pixels
from nextlabel.formats.point_files import npy_bytes
from nextlabel.geometry.arrays import Floats
from nextlabel.models.backbone import frame_features, load_backbone
from nextlabel.models.frame_model import DriveLabels, export_onnx, train_frame_model
from nextlabel.models.weights import load_frame_model, save_frame_model
from nextlabel.progress import Progress, counting
from nextlabel.schemas.sources import Split
from nextlabel.services import frames
from nextlabel.services.backend import Backend, delete_after_commit
from nextlabel.services.frame_labels import class_indices
from nextlabel.services.holdout import Holdout
from nextlabel.services.jobs import Attempt
from nextlabel.services.pool import PoolRows
from nextlabel.services.rows import get
from nextlabel.services.sources import ready_sources
from nextlabel.services.uploads import fresh_key


class FrameLearner:
    def __init__(self, backend: Backend, project: Project) -> None:
        self._backend, self._project = backend, project
        self._backbone = load_backbone(project.backbone, backend.settings.weights_dir)

    def train(self, previous: ModelVersion | None, report: Progress) -> None:
        self._model = train_frame_model(
            self._labels(Split.POOL, lambda done: report(0.8 * done)),
            len(self._project.classes),
            self._backbone.fingerprint,
            steps=self._project.training["steps"],
            seed=self._project.training["seed"],
            report=lambda done: report(0.8 + 0.2 * done),
        )

    def load(self, weights_key: str) -> None:
        self._model = load_frame_model(self._backend.storage.path(weights_key))
        if self._model.config["backbone"] != self._backbone.fingerprint:
            raise Conflict("The backbone's weights have changed since this model was trained. Retrain it.")

    def save(self, attempt: Attempt) -> dict[str, Any]:
        with self._backend.storage.writing(attempt.key("weights")) as path:
            save_frame_model(self._model, path, {"classes": self._project.classes, "backbone": self._project.backbone})
        with self._backend.storage.writing(attempt.key("onnx")) as path:
            export_onnx(self._backbone, self._model.head, path, {"classes": self._project.classes})
        return {"weights_key": attempt.key("weights"), "onnx_key": attempt.key("onnx")}

    def evaluate(self, split: Split) -> Score | None:
        score, _ = self._model.evaluate(self._labels(split, lambda done: None), self._project.classes)
        return None if score.mean is None else score

    def predict(self, sources: Sequence[Source], report: Progress) -> Iterator[Part]:
        for source, features in zip(sources, self._features(sources, report), strict=True):
            yield chain(self._model.predict(features), [{"times": self._times(source)}])

    def _times(self, source: Source) -> Floats:
        return np.array(frames.drive_index(self._backend, source).times)

    def _labels(self, split: Split, report: Progress) -> list[DriveLabels]:
        """Held-out frames lose their labels, and so do their neighbours, from which a label would spread."""
        with self._backend.read() as session:
            rows = PoolRows(session, self._project.id, ready_sources(session, self._project.id, split))
            guarded = np.split(Holdout(session, self._project, rows).guarded(), rows.bounds[1:-1])
            labels = {
                source: np.where(hidden, -1, class_indices(session, source))
                for source, hidden in zip(rows.sources, guarded, strict=False)
            }
        wanted = [source for source, indices in labels.items() if split == Split.POOL or (indices >= 0).any()]
        features = self._features(wanted, report)
        return list(map(DriveLabels, features, map(self._times, wanted), map(labels.__getitem__, wanted)))

    def _features(self, sources: Sequence[Source], report: Progress) -> Iterator[Floats]:
        advance = counting(sum(source.item_count for source in sources), report)

        for source in sources:
            if source.features_key and source.features_key.endswith(self._backbone.fingerprint):
                advance(source.item_count)
            else:
                pixels = map(network_pixels, frames.pictures(self._backend, source))
                source.features_key = self._keep(source, frame_features(self._backbone, pixels, advance))
            yield _read_features(self._backend.storage.path(source.features_key))

    def _keep(self, source: Source, features: Floats) -> str:
        """In a transaction of its own, so that a cancelled or failed job does not lose the work."""
        key = f"{fresh_key(source.project_id, 'features')}-{self._backbone.fingerprint}"
        with self._backend.storage.writing(key) as path:
            path.write_bytes(npy_bytes(features))
        with self._backend.write() as session:
            current = get(session, Source, source.id, lock=True)
            delete_after_commit(session, current.features_key)
            current.features_key = key
        return key


def _read_features(path: Path) -> Floats:
    """Long drives are mapped. Short ones are read, as each map holds a file open and there may be thousands."""
    features: Floats = np.load(path, mmap_mode="r" if path.stat().st_size > 2**24 else None)
    return features
