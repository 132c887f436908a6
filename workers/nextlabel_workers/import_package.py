"""Submit the finished labels in a round's package, each as its task's answer."""

from nextlabel.db.tables import Project, Task
from nextlabel.errors import Conflict, InvalidInput
from nextlabel.services import annotations, handovers, jobs, packages
from nextlabel.services.backend import Backend, delete_after_commit
from nextlabel.services.rows import get
from nextlabel_workers.runner import Report

_LISTED = 3


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    arguments, user_id = attempt.arguments, attempt.arguments["user_id"]
    with backend.read() as session:
        project, path = get(session, Project, attempt.project_id), backend.storage.path(arguments["file_key"])
        answers = packages.read_package(project, path, arguments["filename"], arguments["format"])
        for task_id, answer in answers.items():
            task = session.get(Task, task_id)
            if task is None or task.round_id != arguments["round_id"]:
                raise InvalidInput(f"task-{task_id} is not a task of round {arguments['round_id']}.")
            try:
                annotations.check_answer(task, answer)
            except InvalidInput as error:
                raise InvalidInput(f"task-{task_id}: {error}") from None
    submitted, unchanged, refused = [], [], []
    for number, (task_id, answer) in enumerate(answers.items()):
        report(number / len(answers), "Submitting")
        with backend.write() as session:
            own, is_unchanged = handovers.own_work(session, get(session, Task, task_id), user_id, answer)
            if is_unchanged and not arguments["accept_unchanged"]:
                unchanged.append(task_id)
            elif isinstance(outcome := annotations.relay(session, task_id, user_id, user_id, own), Conflict):
                refused.append(str(outcome))
            else:
                submitted.append(task_id)
    with backend.write() as session:
        if refused:
            job = jobs.fail(session, attempt, f"{len(refused):,} answers were refused. {' '.join(refused[:_LISTED])}")
        else:
            job = jobs.succeed(session, attempt)
            delete_after_commit(session, arguments["file_key"])
        if job:
            job.result = {"submitted": submitted, "unchanged": unchanged, "refused": refused}
