"""Retrain, evaluate, score the pool, and publish all of it as the next model version."""

from dataclasses import asdict

from nextlabel.db.tables import Project
from nextlabel.models.devices import best_device, device_name
from nextlabel.schemas.sources import Split
from nextlabel.services import jobs, ledger, model_versions
from nextlabel.services.backend import Backend
from nextlabel.services.rows import get
from nextlabel_workers.learners import learner_for
from nextlabel_workers.publishing import publish_version
from nextlabel_workers.runner import Report
from nextlabel_workers.score import score_sources


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    report(0, "Loading")
    with backend.read() as session:
        project = get(session, Project, attempt.project_id)
        spent = ledger.total(session, project.id)
        previous = model_versions.current_model(session, project.id)
    learner = learner_for(backend, project)
    learner.train(previous, lambda done: report(0.8 * done, "Training"))
    keys = learner.save(attempt)
    report(0.8, "Evaluating")
    scores = {
        str(split): asdict(score) for split in (Split.VALIDATION, Split.TEST) if (score := learner.evaluate(split))
    }
    scored = score_sources(backend, attempt, learner, None, lambda done: report(0.85 + 0.15 * done, "Scoring the pool"))

    with backend.write() as session:
        job = jobs.succeed(session, attempt)
        facts = {
            "round_id": attempt.arguments["round_id"],
            "spent": spent.model_dump(),
            "device": device_name(best_device()),
        }
        job.result = publish_version(session, attempt, scored, **facts, **keys, **scores)
