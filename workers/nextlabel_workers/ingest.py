"""Cut an uploaded cloud into tiles, or a drive into frames."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from sqlalchemy import select

from nextlabel.db.tables import Source
from nextlabel.formats.drive import DriveIndex, open_footage
from nextlabel.formats.las import LasFile
from nextlabel.formats.tiled_cloud import write_tiled_cloud
from nextlabel.geometry.arrays import Floats
from nextlabel.schemas.projects import Kind
from nextlabel.services import jobs
from nextlabel.services.backend import Backend
from nextlabel.services.frames import frame_rows
from nextlabel.services.projects import tiling_of
from nextlabel.services.sources import publish_items
from nextlabel_workers.runner import Report

Cut = tuple[Iterator[dict[str, Any]], dict[str, Any]]  # each item's columns, and the source's


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    its_source = select(Source).where(Source.job_id == attempt.job_id)
    with backend.read() as session:
        source = session.scalars(its_source).one()
        cut = _cut_drive if source.project.kind == Kind.IMAGE else _cut_cloud
    items, facts = cut(backend, source, attempt.key("items"), report)
    with backend.write() as session:
        job = jobs.succeed(session, attempt)
        source = session.scalars(its_source).one()
        for name, value in facts.items():
            setattr(source, name, value)
        publish_items(session, source, attempt.key("items"), items)
        job.result = {"source_id": source.id, "items": source.item_count, "notes": source.notes}


def _cut_cloud(backend: Backend, source: Source, key: str, report: Report) -> Cut:
    file = LasFile(backend.storage.path(source.file_key), source.filename)

    def chunks() -> Iterator[Floats]:
        read = 0
        for chunk in file.chunks():
            yield chunk
            read += len(chunk)
            report(0.9 * read / file.count, "Reading points")

    with backend.storage.writing(key) as folder:
        cloud = write_tiled_cloud(chunks(), tiling_of(source.project), folder, file.name)
    tiles = (dict(zip("xyz", origin.tolist(), strict=True)) for origin in cloud.origins)
    return tiles, {"point_count": cloud.point_count, "units": asdict(file.units)}


def _cut_drive(backend: Backend, source: Source, key: str, report: Report) -> Cut:
    footage = open_footage(backend.storage.path(source.file_key), source.filename)
    index = DriveIndex.read(footage, source.sample_rate or 0, lambda done: report(0.95 * done, "Reading frames"))
    with backend.storage.writing(key) as path:
        index.save(path)
    return frame_rows(index), {"notes": footage.notes}
