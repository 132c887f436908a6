"""Make sources of many files, or one source of a survey's sheets."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, selectinload

from nextlabel.db.tables import Item, Project, ScoredSource, Sheet, Source, Upload
from nextlabel.errors import Conflict, InvalidInput, NotYet, TooLarge
from nextlabel.formats.clouds import open_cloud
from nextlabel.geometry.units import Units
from nextlabel.schemas.sources import Intake
from nextlabel.services import intake, jobs, resumable, sources
from nextlabel.services.backend import Backend, delete_after_commit
from nextlabel.services.rows import get
from nextlabel.services.uploads import StoredFile, checked_name, fresh_key, store
from nextlabel_workers.arrivals import Arrival, gather
from nextlabel_workers.cutting import Cutter, Progress
from nextlabel_workers.runner import Report

_LISTED = 3


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    with backend.read() as session:
        project = get(session, Project, attempt.project_id)
    batch, problems = _Batch(backend, project, Intake(**attempt.arguments["intake"])), []
    with ExitStack() as stack:
        arrivals, passed_over = gather(backend, attempt, project, stack)
        if batch.intake.survey:
            batch.add_sheets(arrivals, lambda done: report(done, "Reading"))
        for number, arrival in enumerate([] if batch.intake.survey else arrivals):
            try:
                batch.add(arrival, lambda done, number=number: report((number + done) / len(arrivals), "Reading"))  # type: ignore[misc]
            except (InvalidInput, Conflict) as error:
                problems.append(str(error))
    with backend.write() as session:
        for upload in filter(None, (session.get(Upload, each) for each in attempt.arguments.get("upload_ids") or [])):
            resumable.discard(session, upload)
        if problems:
            summary = f"{len(problems):,} of {len(arrivals):,} files failed, and the others were added. " * (
                len(arrivals) > 1
            )
            job = jobs.fail(session, attempt, summary + " ".join(problems[:_LISTED]))
        else:
            job = jobs.succeed(session, attempt)
            delete_after_commit(session, attempt.arguments.get("file_key"))
        if job:
            job.result = {
                "added": batch.added,
                "already_there": batch.known,
                "failed": problems,
                "passed_over": passed_over[:1000],
            }


class _Batch:
    """Each source is published as soon as it is cut. A job that runs again recognises those, and goes on."""

    def __init__(self, backend: Backend, project: Project, asked: Intake) -> None:
        self._backend, self._project, self.intake = backend, project, asked
        self.added: list[int] = []
        self.known: list[int] = []

    def _is_known(self, digest: str | None, name: str) -> bool:
        with self._backend.write() as session:
            get(session, Project, self._project.id, lock=True)
            source = intake.recognise(session, self._project.id, digest, name, self.intake) if digest else None
        self.known += [source.id] if source else []
        return source is not None

    def _stored(self, arrival: Arrival, cleanup: ExitStack) -> StoredFile | None:
        """None for a file that the project has."""
        name, limit = checked_name(arrival.name), self._backend.settings.max_upload_bytes
        if arrival.size > limit:
            raise TooLarge(f"{arrival.path} is larger than the limit of {limit:,} bytes.")
        if arrival.digest and self._is_known(arrival.digest, name):
            return None
        file = store(self._backend, self._project.id, arrival.content(), arrival.filename)
        cleanup.callback(self._backend.storage.delete, file.key)
        if not self._is_known(file.digest, name):
            return file
        self._backend.storage.delete(file.key)
        return None

    def _cutter(self, report: Progress, cleanup: ExitStack) -> Cutter:
        keys = fresh_key(self._project.id, "items"), fresh_key(self._project.id, "layouts")
        for key in keys:
            cleanup.callback(self._backend.storage.delete, key)
        return Cutter(self._backend, self._project, *keys, report)

    def add(self, arrival: Arrival, report: Progress) -> None:
        with ExitStack() as cleanup:
            if file := self._stored(arrival, cleanup):
                source = intake.new_source(self._project, arrival.name, file, self.intake)
                for name, value in asdict(arrival.scan).items() if arrival.scan else ():
                    setattr(source, name, value)
                cut = self._cutter(report, cleanup).cut(source, self.intake)
                with self._backend.write() as session:
                    get(session, Project, self._project.id, lock=True)
                    if same := intake.source_with(session, self._project.id, file.digest):
                        return self.known.append(same.id)
                    intake.require_free_name(session, self._project.id, source.name)
                    session.add(source)
                    session.flush()
                    cut.publish(session, source)
                self.added.append(source.id)
                cleanup.pop_all()
        return None

    def _survey(self, session: Session) -> Source | None:
        query = select(Source).filter_by(project_id=self._project.id, name=self.intake.survey)
        survey = session.scalar(query.options(selectinload(Source.sheets)))
        if survey and (not survey.sheets or survey.split != self.intake.split):
            raise Conflict(f"'{survey.name}' is already a source, and not a survey in the split {self.intake.split}.")
        if survey:
            sources.require_no_tasks(session, survey, "cut again with more sheets. Send them as another survey")
        return survey

    def add_sheets(self, arrivals: Sequence[Arrival], report: Progress) -> None:
        """All or none. The survey is cut afresh as one cloud, so that tiles and objects know no seams."""
        name, storage = self.intake.survey or "", self._backend.storage
        with ExitStack() as cleanup:
            new: dict[str, Sheet] = {}
            for arrival in arrivals:
                if file := self._stored(arrival, cleanup):
                    sheet = Sheet(name=arrival.name, filename=file.filename, file_key=file.key, digest=file.digest)
                    if new.setdefault(file.digest, sheet) is not sheet:
                        storage.delete(file.key)
            if not new:
                return
            with self._backend.read() as session:
                before = self._survey(session)
            old = before.sheets if before else []
            files = [
                open_cloud(storage.path(each.file_key), each.filename, self.intake.unit, self.intake.z_unit)
                for each in (*old, *new.values())
            ]
            units = Units(**before.units or {}) if before else files[0].units
            for file_ in files[len(old) :]:
                if not units.agrees_with(file_.units):
                    raise InvalidInput(
                        f"{file_.name} differs in its units or coordinate system from the rest of '{name}'."
                    )
            cut = self._cutter(report, cleanup).cut_clouds(files, units, name)
            for sheet, file_ in zip(new.values(), files[len(old) :], strict=True):
                sheet.bounds = (file_.bounds[:, :2] * [units.x, units.y]).tolist()
            with self._backend.write() as session:
                get(session, Project, self._project.id, lock=True)
                survey = self._survey(session)
                if (survey and survey.items_key) != (before and before.items_key):
                    raise NotYet("Starting again, as the survey has changed", 0)
                survey = self._emptied(session, survey, [sheet.name for sheet in new.values()])
                survey.sheets.extend(new.values())
                replace(cut, facts=cut.facts | {"fully_labelled": False}).publish(session, survey)
            self.added.append(survey.id)
            cleanup.pop_all()

    def _emptied(self, session: Session, survey: Source | None, sheet_names: Sequence[str]) -> Source:
        name = self.intake.survey or ""
        if len(set(sheet_names)) < len(sheet_names):
            raise InvalidInput(f"Two sheets of '{name}' have the same name.")
        for each in [*sheet_names, *([] if survey else [name])]:
            intake.require_free_name(session, self._project.id, each)
        if survey is None:
            session.add(
                survey := Source(project_id=self._project.id, name=name, filename=name, split=self.intake.split)
            )
            session.flush()
        for table in (Item, ScoredSource):
            session.execute(delete(table).filter_by(source_id=survey.id))
        delete_after_commit(session, survey.items_key, survey.layout_key)
        return survey
