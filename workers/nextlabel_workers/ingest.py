"""Cut an uploaded cloud into tiles."""

from collections.abc import Iterator
from dataclasses import asdict

from sqlalchemy import insert, select

from nextlabel.db.tables import Item, Source
from nextlabel.formats.las import LasFile
from nextlabel.formats.tiled_cloud import write_tiled_cloud
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.tiling import Tiling
from nextlabel.services import jobs, model_versions
from nextlabel.services.backend import Backend
from nextlabel_workers.runner import Report

_ROWS_PER_INSERT = 10_000


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    its_source = select(Source).where(Source.job_id == attempt.job_id)
    with backend.read() as session:
        source = session.scalars(its_source).one()
        tiling = Tiling(**source.project.tiling)
    file = LasFile(backend.storage.path(source.file_key), source.filename)

    def chunks() -> Iterator[Floats]:
        read = 0
        for chunk in file.chunks():
            yield chunk
            read += len(chunk)
            report(0.9 * read / file.count, "Reading points")

    with backend.storage.writing(attempt.key("items")) as folder:
        cloud = write_tiled_cloud(chunks(), tiling, folder, file.name)

    with backend.write() as session:
        jobs.succeed(session, attempt).result = {"source_id": source.id, "items": len(cloud)}
        source = session.scalars(its_source).one()
        source.items_key, source.item_count = attempt.key("items"), len(cloud)
        source.point_count, source.units = cloud.point_count, asdict(file.units)
        for start in range(0, len(cloud), _ROWS_PER_INSERT):
            origins = enumerate(cloud.origins[start : start + _ROWS_PER_INSERT].tolist(), start)
            session.execute(
                insert(Item).values(project_id=source.project_id, source_id=source.id),
                [{"ordinal": ordinal, "x": x, "y": y, "z": z} for ordinal, (x, y, z) in origins],
            )
        model_versions.score_new_sources(session, source.project_id)
