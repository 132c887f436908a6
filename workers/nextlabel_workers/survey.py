"""Adding sheets to a survey."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, selectinload

from nextlabel.db.tables import CloudLayout, Item, Project, ScoredSource, Sheet, Source
from nextlabel.errors import Conflict, InvalidInput, NotYet
from nextlabel.formats.clouds import open_cloud
from nextlabel.geometry.units import Units
from nextlabel.progress import Progress
from nextlabel.services import intake, sources
from nextlabel.services.backend import delete_after_commit
from nextlabel.services.rows import get
from nextlabel_workers.arrivals import Arrival
from nextlabel_workers.batch import Batch


def _existing(batch: Batch, session: Session) -> Source | None:
    query = select(Source).filter_by(project_id=batch.project.id, name=batch.intake.survey)
    survey = session.scalar(query.options(selectinload(Source.sheets)))
    if survey and (not survey.sheets or survey.split != batch.intake.split):
        raise Conflict(f"'{survey.name}' is already a source, and not a survey in the split {batch.intake.split}.")
    if survey:
        sources.require_no_tasks(session, survey, "cut again with more sheets. Send them as another survey")
    return survey


def add_sheets(batch: Batch, arrivals: Sequence[Arrival], report: Progress) -> None:
    """All or none. The survey is cut afresh as one cloud, so that tiles and objects know no seams."""
    name, storage = batch.intake.survey or "", batch.backend.storage
    with ExitStack() as cleanup:
        new: dict[str, Sheet] = {}
        for arrival in arrivals:
            if file := batch.stored(arrival, cleanup):
                sheet = Sheet(name=arrival.name, filename=file.filename, file_key=file.key, digest=file.digest)
                if new.setdefault(file.digest, sheet) is not sheet:
                    storage.delete(file.key)
        if not new:
            return
        with batch.backend.read() as session:
            before = _existing(batch, session)
        old = before.sheets if before else []
        files = [
            open_cloud(storage.path(each.file_key), each.filename, batch.intake.unit, batch.intake.z_unit)
            for each in (*old, *new.values())
        ]
        units = Units(**before.units or {}) if before else files[0].units
        for cloud in files[len(old) :]:
            if not units.agrees_with(cloud.units):
                raise InvalidInput(f"{cloud.name} differs in its units or coordinate system from the rest of '{name}'.")
        cut = batch.cutter(report, cleanup).cut_clouds(files, units, name)
        for sheet, cloud in zip(new.values(), files[len(old) :], strict=True):
            sheet.bounds = (cloud.bounds[:, :2] * [units.x, units.y]).tolist()
        with batch.backend.write() as session:
            get(session, Project, batch.project.id, lock=True)
            survey = _existing(batch, session)
            if (survey and survey.items_key) != (before and before.items_key):
                raise NotYet("Starting again, as the survey has changed", 0)
            survey = _emptied(batch, session, survey, [sheet.name for sheet in new.values()])
            survey.sheets.extend(new.values())
            replace(cut, facts=cut.facts | {"fully_labelled": False}).publish(session, survey)
        batch.added.append(survey.id)
        cleanup.pop_all()


def _emptied(batch: Batch, session: Session, survey: Source | None, sheet_names: Sequence[str]) -> Source:
    name = batch.intake.survey or ""
    if len(set(sheet_names)) < len(sheet_names):
        raise InvalidInput(f"Two sheets of '{name}' have the same name.")
    for each in [*sheet_names, *([] if survey else [name])]:
        intake.require_free_name(session, batch.project.id, each)
    if survey is None:
        session.add(survey := Source(project_id=batch.project.id, name=name, filename=name, split=batch.intake.split))
        session.flush()
    for table in (Item, CloudLayout, ScoredSource):
        session.execute(delete(table).filter_by(source_id=survey.id))
    delete_after_commit(session, survey.items_key)
    return survey
