"""Import a file of existing labels, all of it or none."""

from nextlabel.services import jobs, label_import
from nextlabel.services.backend import Backend, delete_after_commit
from nextlabel_workers.runner import Report


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    arguments = attempt.arguments
    report(0, "Reading labels")
    with backend.read() as session:
        path = backend.storage.path(arguments["file_key"])
        found = label_import.read_import(session, attempt.project_id, path, arguments["filename"], arguments["format"])

    report(0.5, "Storing labels")
    with backend.write() as session:
        job = jobs.succeed(session, attempt)
        job.result = label_import.apply_import(
            session, attempt.project_id, found, arguments["covers"], arguments["covered"]
        )
        delete_after_commit(session, arguments["file_key"])
