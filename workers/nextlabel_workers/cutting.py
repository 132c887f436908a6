"""Cutting clouds into tiles, and drives into frames."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy.orm import Session

from nextlabel.db.tables import CloudLayout, Project, Source
from nextlabel.errors import InvalidInput
from nextlabel.formats.clouds import CloudFile, open_cloud
from nextlabel.formats.drive import DriveIndex, open_footage
from nextlabel.formats.layout import Layout
from nextlabel.formats.tiled_cloud import write_tiled_cloud
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.units import Units
from nextlabel.progress import Progress
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Intake
from nextlabel.services.backend import Backend
from nextlabel.services.frames import frame_rows
from nextlabel.services.projects import tiling_of
from nextlabel.services.sources import publish_items


@dataclass(frozen=True)
class Cut:
    items_key: str
    items: Iterator[dict[str, Any]]  # each one's columns
    facts: dict[str, Any]  # the source's
    layout: Layout | None = None

    def publish(self, session: Session, source: Source) -> None:
        for name, value in self.facts.items():
            setattr(source, name, value)
        if self.layout:
            session.add(CloudLayout(source_id=source.id, content=self.layout.to_bytes()))
        publish_items(session, source, self.items_key, self.items)


@dataclass(frozen=True)
class Cutter:
    backend: Backend
    project: Project
    items_key: str
    report: Progress

    def cut(self, source: Source, intake: Intake) -> Cut:
        path = self.backend.storage.path(source.file_key or "")
        if self.project.kind == Kind.POINT_CLOUD:
            file = open_cloud(path, source.filename, intake.unit, intake.z_unit)
            return self.cut_clouds([file], file.units, file.name)
        footage = open_footage(path, source.filename)
        index = DriveIndex.read(footage, source.sample_rate or 0, lambda done: self.report(0.95 * done))
        with self.backend.storage.writing(self.items_key) as path:
            index.save(path)
        return Cut(self.items_key, frame_rows(index), {"notes": footage.notes})

    def cut_clouds(self, files: Sequence[CloudFile], units: Units, name: str) -> Cut:
        def chunks() -> Iterator[Floats]:
            for number, file in enumerate(files):
                read = 0
                for chunk in file.chunks(units):
                    yield chunk
                    read += len(chunk)
                    self.report(0.9 * (number + read / max(file.count or 2 * read, read)) / len(files))
                if not read:
                    raise InvalidInput(f"{file.name} holds no points.")

        with self.backend.storage.writing(self.items_key) as folder:
            cloud = write_tiled_cloud(chunks(), tiling_of(self.project), folder, name)
            layout = Layout.of(cloud)
        notes = [f"{each.name}: {each.non_finite:,} invalid points were left out." for each in files if each.non_finite]
        facts = {"point_count": cloud.point_count, "units": asdict(units), "notes": notes}
        return Cut(self.items_key, ({"x": x, "y": y, "z": z} for x, y, z in cloud.origins.tolist()), facts, layout)
