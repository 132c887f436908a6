"""Make sources of many files, or one source of a survey's sheets."""

from contextlib import ExitStack
from functools import partial

from nextlabel.db.tables import Project, Upload
from nextlabel.errors import Conflict, InvalidInput
from nextlabel.schemas.sources import Intake
from nextlabel.services import jobs, resumable
from nextlabel.services.backend import Backend, delete_after_commit
from nextlabel.services.rows import get
from nextlabel_workers.arrivals import gather
from nextlabel_workers.batch import Batch
from nextlabel_workers.runner import Report
from nextlabel_workers.survey import add_sheets

_LISTED = 3


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    with backend.read() as session:
        project = get(session, Project, attempt.project_id)
    batch, problems = Batch(backend, project, Intake(**attempt.arguments["intake"])), []
    with ExitStack() as stack:
        arrivals, passed_over = gather(backend, attempt, project, stack)

        def advance(number: int, done: float) -> None:
            report((number + done) / len(arrivals), "Reading")

        if batch.intake.survey:
            add_sheets(batch, arrivals, lambda done: report(done, "Reading"))
        for number, arrival in enumerate([] if batch.intake.survey else arrivals):
            try:
                batch.add(arrival, partial(advance, number))
            except (InvalidInput, Conflict) as error:
                problems.append(str(error) if arrival.filename in str(error) else f"{arrival.path}: {error}")
    with backend.write() as session:
        for upload in filter(None, (session.get(Upload, each) for each in attempt.arguments.get("upload_ids") or [])):
            resumable.discard(session, upload)
        if problems:
            summary = f"{len(problems):,} of {len(arrivals):,} files failed, and the others were added."
            job = jobs.fail(session, attempt, " ".join([summary, *problems[:_LISTED]] if arrivals[1:] else problems))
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
