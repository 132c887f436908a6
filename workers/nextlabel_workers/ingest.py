"""Cut one uploaded cloud or drive into items."""

from sqlalchemy import select

from nextlabel.db.tables import Source
from nextlabel.schemas.sources import Intake
from nextlabel.services import jobs
from nextlabel.services.backend import Backend
from nextlabel_workers.cutting import Cutter
from nextlabel_workers.runner import Report


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    its_source = select(Source).where(Source.job_id == attempt.job_id)
    with backend.read() as session:
        source = session.scalars(its_source).one()
        keys = attempt.key("items"), attempt.key("layouts")
        cutter = Cutter(backend, source.project, *keys, lambda done: report(done, "Reading"))
    cut = cutter.cut(source, Intake(**attempt.arguments["intake"]))
    with backend.write() as session:
        job = jobs.succeed(session, attempt)
        source = session.scalars(its_source).one()
        cut.publish(session, source)
        job.result = {"source_id": source.id, "items": source.item_count, "notes": source.notes}
