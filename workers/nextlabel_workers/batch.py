"""Taking in a batch's files, one at a time."""

from contextlib import ExitStack
from dataclasses import asdict

from nextlabel.db.tables import Project
from nextlabel.errors import TooLarge
from nextlabel.progress import Progress
from nextlabel.schemas.sources import Intake
from nextlabel.services import intake
from nextlabel.services.backend import Backend
from nextlabel.services.rows import get
from nextlabel.services.uploads import StoredFile, checked_name, fresh_key, store
from nextlabel_workers.arrivals import Arrival
from nextlabel_workers.cutting import Cutter


class Batch:
    """Each source is published as soon as it is cut. A job that runs again recognises those, and goes on."""

    def __init__(self, backend: Backend, project: Project, asked: Intake) -> None:
        self.backend, self.project, self.intake = backend, project, asked
        self.added: list[int] = []
        self.known: list[int] = []

    def _is_known(self, digest: str, name: str) -> bool:
        with self.backend.write() as session:
            get(session, Project, self.project.id, lock=True)
            source = intake.recognise(session, self.project.id, digest, name, self.intake)
        self.known += [source.id] if source else []
        return source is not None

    def stored(self, arrival: Arrival, cleanup: ExitStack) -> StoredFile | None:
        """None for a file that the project has."""
        name, limit = checked_name(arrival.name), self.backend.settings.max_upload_bytes
        if arrival.size > limit:
            raise TooLarge(f"{arrival.path} is larger than the limit of {limit:,} bytes.")
        if arrival.digest and self._is_known(arrival.digest, name):
            return None
        file = store(self.backend, self.project.id, arrival.content(), arrival.filename)
        cleanup.callback(self.backend.storage.delete, file.key)
        if not self._is_known(file.digest, name):
            return file
        self.backend.storage.delete(file.key)
        return None

    def cutter(self, report: Progress, cleanup: ExitStack) -> Cutter:
        key = fresh_key(self.project.id, "items")
        cleanup.callback(self.backend.storage.delete, key)
        return Cutter(self.backend, self.project, key, report)

    def add(self, arrival: Arrival, report: Progress) -> None:
        with ExitStack() as cleanup:
            if file := self.stored(arrival, cleanup):
                source = intake.new_source(self.project, arrival.name, file, self.intake)
                for name, value in asdict(arrival.scan).items() if arrival.scan else ():
                    setattr(source, name, value)
                cut = self.cutter(report, cleanup).cut(source, self.intake)
                with self.backend.write() as session:
                    get(session, Project, self.project.id, lock=True)
                    if same := intake.source_with(session, self.project.id, file.digest):
                        self.known.append(same.id)
                        return
                    intake.require_free_name(session, self.project.id, source.name)
                    session.add(source)
                    session.flush()
                    cut.publish(session, source)
                self.added.append(source.id)
                cleanup.pop_all()
