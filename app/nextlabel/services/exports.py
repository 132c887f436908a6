"""Labels, or the model's predictions, out to a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sqlalchemy.orm import Session

from nextlabel.db.tables import ModelVersion, Project, Source
from nextlabel.errors import Conflict
from nextlabel.formats import labels
from nextlabel.formats.archives import Member, safe_name, zip_stream
from nextlabel.formats.images import image_bytes
from nextlabel.formats.labels import boxes_csv, labels_csv
from nextlabel.formats.labels.coco import coco_text
from nextlabel.formats.labels.geojson import geojson_text
from nextlabel.formats.labels.label_studio import label_studio_text
from nextlabel.formats.labels.named import NamedBox, NamedClass
from nextlabel.formats.predictions import Predictions
from nextlabel.formats.tables import csv_text
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Split
from nextlabel.services import frame_labels, frames, model_versions, rectangle_labels, tile_labels
from nextlabel.services.backend import backend_of
from nextlabel.services.sources import all_sources

_MEDIA = {"csv": "text/csv", "zip": "application/zip", "json": "application/json", "geojson": "application/geo+json"}


@dataclass(frozen=True)
class Export:
    filename: str
    content: Iterable[str] | Iterable[bytes]  # it reads the session as it goes

    @property
    def media_type(self) -> str:
        return _MEDIA[self.filename.rpartition(".")[2]]


def export_formats(project: Project) -> list[str]:
    if project.rectangles:
        return ["coco"]
    if project.kind == Kind.IMAGE:
        return [*labels.CLASS_FORMATS, labels.CLASS_FOLDERS]
    return ["csv", *(name for name, each in labels.BOX_FORMATS.items() if each.write), "geojson"]


class Exporter:
    def __init__(self, session: Session, project: Project, split: Split | None, *, predictions: bool) -> None:
        self._session, self._project = session, project
        self._model: ModelVersion | None = None
        sources = all_sources(session, project.id, Source.items_key.is_not(None))
        if predictions:
            self._model = model_versions.current_model(session, project.id)
            sources, outputs = model_versions.predictions(session, self._model)
            if "probabilities" not in outputs.names():
                raise Conflict(f"No model of project {project.id} has made predictions for the pool yet.")
        self._sources = [source for source in sources if split in (None, source.split)]

    def export(self, kind: str | None) -> Export:
        project, formats = self._project, export_formats(self._project)
        kind = kind or formats[0]
        labels.require_format(kind, formats, "export")
        stem = "predictions" if self._model else "labels"
        if project.rectangles:
            images = chain.from_iterable(self._each(rectangle_labels.coco_images))
            return Export(
                f"{stem}.json", (coco_text(each, project.classes, self._mark() or "Labels") for each in [images])
            )
        return self._classes(kind, stem) if project.kind == Kind.IMAGE else self._boxes(kind, stem)

    def _each(self, read: Callable[[Session, Source, Predictions | None], Any]) -> Iterator[Any]:
        for source in self._sources:
            outputs = model_versions.predictions(self._session, self._model, source.id)[1] if self._model else None
            yield read(self._session, source, outputs)

    def _mark(self) -> str:
        return f"Predictions of model version {self._model.version}. No person has checked them." if self._model else ""

    def _csv(self, name: str, columns: Sequence[str], parts: Iterable[Iterable[Sequence[object]]]) -> Export:
        header = [*columns, *(boxes_csv.PREDICTION_COLUMNS if self._model else ())]
        return Export("predictions.csv" if self._model else name, map(csv_text, chain([[header]], parts)))

    def _zip(self, name: str, members: Iterable[Member]) -> Export:
        mark = [(labels.PREDICTIONS_MARK, self._mark() + "\n")] if self._model else []
        return Export(f"{name}.zip", zip_stream(chain(mark, members)))

    def _boxes(self, kind: str, stem: str) -> Export:
        by_source = zip(self._sources, self._each(tile_labels.named_boxes), strict=True)
        clouds: Iterator[tuple[Source, str, list[NamedBox]]] = (
            (source, name, boxes) for source, sheets in by_source for name, boxes in sheets.items()
        )
        if kind == "csv":
            return self._csv("boxes.csv", boxes_csv.COLUMNS, (boxes_csv.box_rows(*each[1:]) for each in clouds))
        if kind == "geojson":
            placed = ((name, boxes, tile_labels.units_of(source)) for source, name, boxes in clouds)
            return Export(f"{stem}.geojson", geojson_text(placed))
        # An empty file says that a cloud holds nothing, so one that is merely unlabelled gets none.
        known = (
            (safe_name(name), boxes) for source, name, boxes in clouds if boxes or source.fully_labelled or self._model
        )
        write = labels.BOX_FORMATS[kind].write
        assert write is not None
        return self._zip(f"{stem}-{kind}", write(known, self._project.classes))

    def _classes(self, kind: str, stem: str) -> Export:
        drives: Iterator[dict[int, NamedClass]] = self._each(frame_labels.named_classes)
        if kind == "csv":
            return self._csv("labels.csv", labels_csv.COLUMNS, (labels_csv.class_rows(d.values()) for d in drives))
        if kind == labels.CLASS_FOLDERS:
            return self._zip(f"{stem}-{kind}", chain.from_iterable(map(self._pictures, self._sources, drives)))
        named = (each for labelled in drives for each in labelled.values())
        if kind == "label_studio":
            return Export(f"{stem}.json", label_studio_text(named))
        write = labels.CLASS_FORMATS[kind].write
        assert write is not None
        return self._zip(f"{stem}-{kind}", write(named, self._project.classes))

    def _pictures(self, source: Source, labelled: dict[int, NamedClass]) -> Iterator[Member]:
        pictures = frames.pictures(backend_of(self._session), source, list(labelled))
        for each, picture in zip(labelled.values(), pictures, strict=False):
            yield f"{safe_name(each.label)}/{each.image}", image_bytes(picture, "png")
