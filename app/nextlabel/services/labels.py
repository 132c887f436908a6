"""Labels in from a file, and out to one."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from nextlabel.db.tables import Job, Project, Source
from nextlabel.errors import InvalidInput, NotYet
from nextlabel.formats import boxes_csv
from nextlabel.formats.las import SUFFIXES
from nextlabel.formats.names import Names
from nextlabel.formats.tables import csv_text
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.units import Units
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.sources import Coverage, Split
from nextlabel.services import jobs, model_versions
from nextlabel.services.objects import load_objects, merge_objects
from nextlabel.services.rows import get
from nextlabel.services.sources import all_sources
from nextlabel.services.uploads import Upload


def start_import(
    session: Session, project_id: int, upload: Upload, covers: Coverage, also: Sequence[str]
) -> Job:
    """Coverage is settled now, so that it cannot take in a source that is uploaded while the job waits."""
    sources = all_sources(session, project_id)
    names = Names("source", [source.name for source in sources], SUFFIXES)
    try:
        covered = sources if covers == Coverage.ALL else [sources[names.index(name)] for name in also]
    except InvalidInput as error:
        raise InvalidInput(f"also_covers: {error}.") from None
    return jobs.enqueue(
        session,
        project_id,
        JobKind.IMPORT,
        file_key=upload.key,
        filename=upload.filename,
        covers_named=covers != Coverage.NONE,
        covered=[source.id for source in covered],
    )


def read_import(session: Session, project_id: int, path: Path, filename: str) -> dict[int, Objects]:
    """Each named source's objects, in metres."""
    sources = {source.name: source for source in all_sources(session, project_id)}
    labels = boxes_csv.read_boxes(path, list(sources), get(session, Project, project_id).classes, filename)
    if waiting := [name for name in labels if not sources[name].ready]:
        raise NotYet(f"Waiting for '{waiting[0]}' to be ingested")
    return {
        sources[name].id: objects.with_boxes(objects.boxes * _units(sources[name]).box_scale)
        for name, objects in labels.items()
    }


def apply_import(
    session: Session, project_id: int, labels: Mapping[int, Objects], covered: Sequence[int]
) -> dict[str, Any]:
    """Imported labels cost nothing. Those for the pool start a retraining."""
    new = sum(merge_objects(session, source_id, objects) for source_id, objects in labels.items())
    complete, teaches = set(covered), False
    for source in all_sources(session, project_id):
        source.fully_labelled |= source.id in complete
        teaches |= source.split == Split.POOL and (source.id in labels or source.id in complete)
    return {
        "boxes": sum(map(len, labels.values())),
        "new_boxes": new,
        "covered_sources": len(complete),
        "train_job_id": model_versions.retrain(session, project_id).id if teaches else None,
    }


def export_csv(session: Session, project_id: int, split: Split | None) -> Iterator[str]:
    classes = get(session, Project, project_id).classes
    yield csv_text([boxes_csv.COLUMNS])
    for source in all_sources(session, project_id):
        if split in (None, source.split):
            objects, _ = load_objects(session, source.id)
            yield csv_text(boxes_csv.box_rows(source.name, objects, classes, _units(source)))


def _units(source: Source) -> Units:
    return Units(**source.units or {})
