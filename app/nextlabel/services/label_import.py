"""Labels in from a file. They cost nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from nextlabel.db.tables import Job, Project, Source
from nextlabel.errors import InvalidInput, NotYet
from nextlabel.formats import drive, labels
from nextlabel.formats.archives import safe_name
from nextlabel.formats.labels.matching import FrameFinder, match_boxes, match_classes
from nextlabel.formats.labels.named import SeenByCamera
from nextlabel.formats.names import Names
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Coverage, Split
from nextlabel.services import frame_labels, jobs, model_versions, tile_labels
from nextlabel.services.backend import backend_of
from nextlabel.services.classes import class_names
from nextlabel.services.frames import drive_index
from nextlabel.services.intake import SUFFIXES
from nextlabel.services.rows import get
from nextlabel.services.sources import all_sources
from nextlabel.services.uploads import StoredFile

_CAMERA_NOTE = (
    "KITTI labels only what its camera sees, so the clouds do not count as fully labelled. If they are cut to that "
    "view, import again with covers=named."
)


@dataclass(frozen=True)
class Found:
    labels: dict[int, Any]  # by source id
    whole: list[int]  # the sources that the file names; a survey counts only with all of its sheets
    seen_by_camera: bool


class _Targets:
    """A project's sources, and a survey's sheets, by every name that a file may use."""

    def __init__(self, project: Project, sources: Sequence[Source]) -> None:
        self.entries = [(source, name) for source in sources for name in source.all_names()]
        known = [name for _, name in self.entries]
        noun = "cloud" if project.kind == Kind.POINT_CLOUD else "drive"
        self.names = Names(noun, known, SUFFIXES[project.kind], {safe_name(name): i for i, name in enumerate(known)})

    def whole(self, indices: Sequence[int]) -> list[int]:
        named = {(self.entries[index][0].id, self.entries[index][1]) for index in indices}
        return [
            source.id
            for source in dict.fromkeys(self.entries[index][0] for index in indices)
            if (source.id, source.name) in named or all((source.id, sheet.name) in named for sheet in source.sheets)
        ]


def import_formats(project: Project) -> list[str]:
    if project.kind == Kind.POINT_CLOUD:
        return list(labels.BOX_FORMATS)
    return [] if project.rectangles else [*labels.CLASS_FORMATS, labels.CLASS_FOLDERS]


def start_import(
    session: Session,
    project_id: int,
    file: StoredFile,
    stated: str | None,
    covers: Coverage | None,
    also: Sequence[str],
) -> Job:
    """Coverage is settled now, so that it cannot take in a source that is uploaded while the job waits."""
    project, sources = get(session, Project, project_id), all_sources(session, project_id)
    has_background = project.kind == Kind.POINT_CLOUD  # a frame without a label is simply unlabelled
    if project.rectangles:
        raise InvalidInput(
            "Rectangles cannot be imported. Draw them in tasks, and train on your earlier ones yourself."
        )
    labels.require_format(stated, import_formats(project), "import")
    targets = _Targets(project, sources)
    try:
        listed = [targets.names.index(name) for name in also]
    except InvalidInput as error:
        raise InvalidInput(f"also_covers: {error}.") from None
    covered = [source.id for source in sources] if covers == Coverage.ALL else targets.whole(listed)
    return jobs.enqueue(
        session,
        project_id,
        JobKind.IMPORT,
        file_key=file.key,
        filename=file.filename,
        format=stated,
        covers=covers if has_background else Coverage.NONE,
        covered=covered if has_background else [],
    )


def read_import(session: Session, project_id: int, path: Path, filename: str, stated: str | None) -> Found:
    project = get(session, Project, project_id)
    targets = _Targets(project, all_sources(session, project_id))
    found: Mapping[int, Any]
    if project.kind == Kind.POINT_CLOUD:
        boxes = labels.read_boxes(path, filename, stated)
        found, seen_by_camera = match_boxes(boxes, targets.names, class_names(project)), isinstance(boxes, SeenByCamera)
    else:
        named = labels.read_classes(path, filename, stated)
        images = _images(session, targets) if any(each.frame is None for each in named) else {}
        found, seen_by_camera = match_classes(named, FrameFinder(targets.names, images), class_names(project)), False
    by_source: dict[int, Any] = {}
    for index, its_labels in found.items():
        source = _ready(targets.entries[index][0])
        by_source.setdefault(source.id, []).append(its_labels)
    return Found(by_source, targets.whole(list(found)), seen_by_camera)


def _ready(source: Source) -> Source:
    if not source.ready:
        raise NotYet(f"Waiting for '{source.name}' to be ingested")
    return source


def _images(session: Session, targets: _Targets) -> dict[int, dict[str, int]]:
    images = {}
    for index, (source, name) in enumerate(targets.entries):
        if source.filename.lower().endswith(".zip") and name == source.name:
            frames = drive_index(backend_of(session), _ready(source))
            images[index] = dict(zip(frames.addresses, frames.numbers, strict=True))
        elif not drive.is_video(source.filename):
            images[index] = {f"{name}.png": 0}
    return images


def apply_import(
    session: Session, project_id: int, found: Found, covers: Coverage | None, covered: Sequence[int]
) -> dict[str, Any]:
    """Labels for the pool start a retraining. `covered` sources are complete, whatever the file names."""
    kind: Any = tile_labels if get(session, Project, project_id).kind == Kind.POINT_CLOUD else frame_labels
    is_partial = found.seen_by_camera and covers is None
    complete = {*covered, *([] if is_partial or covers == Coverage.NONE else found.whole)}
    teaches, kept, new = False, 0, 0
    for source in all_sources(session, project_id):
        for stored, fresh in (kind.store(session, source, part) for part in found.labels.get(source.id, [])):
            kept, new = kept + stored, new + fresh
        source.fully_labelled |= source.id in complete
        teaches |= source.split == Split.POOL and (source.id in found.labels or source.id in complete)
    count = sum(len(part) for parts in found.labels.values() for part in parts)
    notes = [_CAMERA_NOTE] if is_partial else []
    if kept < count:
        notes.append(f"Left out, as their frames were not sampled: {count - kept:,}. sample_rate=0 takes every frame.")
    return {
        "labels": count,
        "new_labels": new,
        "covered_sources": len(complete),
        "notes": notes,
        "train_job_id": model_versions.retrain(session, project_id) if teaches else None,
    }
