"""Cut one uploaded cloud or drive into items."""

from sqlalchemy import select

from nextlabel.db.tables import Project, Source
from nextlabel.schemas.sources import Intake
from nextlabel.services import jobs
from nextlabel.services.backend import Backend
from nextlabel.services.rows import get
from nextlabel_workers.cutting import Cutter
from nextlabel_workers.runner import Report


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    its_source = select(Source).where(Source.job_id == attempt.job_id)
    with backend.read() as session:
        source = session.scalars(its_source).one()
        cutter = Cutter(backend, source.project, attempt.key("items"), lambda done: report(done, "Reading"))
    cut = cutter.cut(source, Intake(**attempt.arguments["intake"]))
    with backend.write() as session:
        job = jobs.succeed(session, attempt)
        get(session, Project, attempt.project_id, lock=True)  # always before its sources
        source = session.scalars(its_source).one()
        cut.publish(session, source)
        job.result = {"source_id": source.id, "items": source.item_count, "notes": source.notes}
