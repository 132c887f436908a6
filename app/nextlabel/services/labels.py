"""Labels in from a file, and out to one. Imported labels cost nothing."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from nextlabel.db.tables import Job, Project
from nextlabel.errors import InvalidInput, NotYet
from nextlabel.formats.names import Names
from nextlabel.formats.tables import csv_text
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Coverage, Split
from nextlabel.services import frame_labels, jobs, model_versions, tile_labels
from nextlabel.services.classes import class_names
from nextlabel.services.rows import get
from nextlabel.services.sources import SUFFIXES, all_sources
from nextlabel.services.uploads import Upload

_BY_KIND = {Kind.POINT_CLOUD: tile_labels, Kind.IMAGE: frame_labels}


def start_import(session: Session, project_id: int, upload: Upload, covers: Coverage, also: Sequence[str]) -> Job:
    """Coverage is settled now, so that it cannot take in a source that is uploaded while the job waits."""
    project, sources = get(session, Project, project_id), all_sources(session, project_id)
    names = Names("source", [source.name for source in sources], SUFFIXES[project.kind])
    try:
        covered = sources if covers == Coverage.ALL else [sources[names.index(name)] for name in also]
    except InvalidInput as error:
        raise InvalidInput(f"also_covers: {error}.") from None
    has_background = project.kind == Kind.POINT_CLOUD  # a frame without a label is simply unlabelled
    return jobs.enqueue(
        session,
        project_id,
        JobKind.IMPORT,
        file_key=upload.key,
        filename=upload.filename,
        covers_named=has_background and covers != Coverage.NONE,
        covered=[source.id for source in covered if has_background],
    )


def read_import(session: Session, project_id: int, path: Path, filename: str) -> dict[int, Any]:
    """The labels of each source that the file names."""
    project = get(session, Project, project_id)
    sources = {source.name: source for source in all_sources(session, project_id)}
    labels = _BY_KIND[project.kind].read(path, list(sources), class_names(project), filename)
    if waiting := [name for name in labels if not sources[name].ready]:
        raise NotYet(f"Waiting for '{waiting[0]}' to be ingested")
    return {sources[name].id: found for name, found in labels.items()}


def apply_import(
    session: Session, project_id: int, labels: Mapping[int, Any], covered: Sequence[int]
) -> dict[str, Any]:
    """Labels for the pool start a retraining."""
    kind = _BY_KIND[get(session, Project, project_id).kind]
    complete, teaches, new = set(covered), False, 0
    for source in all_sources(session, project_id):
        new += kind.store(session, source, labels[source.id]) if source.id in labels else 0
        source.fully_labelled |= source.id in complete
        teaches |= source.split == Split.POOL and (source.id in labels or source.id in complete)
    return {
        "labels": sum(map(len, labels.values())),
        "new_labels": new,
        "covered_sources": len(complete),
        "train_job_id": model_versions.retrain(session, project_id).id if teaches else None,
    }


def export_name(project: Project) -> str:
    return str(_BY_KIND[project.kind].FILENAME)


def export_csv(session: Session, project_id: int, split: Split | None) -> Iterator[str]:
    kind = _BY_KIND[get(session, Project, project_id).kind]
    yield csv_text([kind.COLUMNS])
    for source in all_sources(session, project_id):
        if split in (None, source.split):
            yield csv_text(kind.rows(session, source))
