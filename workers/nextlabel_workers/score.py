"""Score the sources that arrived after the current model was trained."""

from nextlabel.db.tables import ModelVersion, Project
from nextlabel.formats.bundle import write_bundle
from nextlabel.progress import Progress
from nextlabel.services import jobs, model_versions
from nextlabel.services.backend import Backend
from nextlabel.services.reports.classes import estimate_pool_classes
from nextlabel.services.rows import get
from nextlabel_workers.learners import Learner, learner_for
from nextlabel_workers.runner import Report


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    with backend.read() as session:
        project = get(session, Project, attempt.project_id)
        model = model_versions.current_model(session, project.id)
    assert model is not None
    assert model.weights_key is not None
    learner = learner_for(backend, project)
    learner.load(model.weights_key)
    scored = score_sources(backend, attempt, learner, model, lambda done: report(done, "Scoring new sources"))
    with backend.write() as session:
        jobs.succeed(session, attempt).result = {"model_version": model.version, "sources": len(scored)}
        model_versions.publish_predictions(session, model, attempt.key("predictions"), scored)
        estimate_pool_classes(session, get(session, ModelVersion, model.id))


def score_sources(
    backend: Backend,
    attempt: jobs.Attempt,
    learner: Learner,
    model: ModelVersion | None,
    report: Progress,
) -> list[int]:
    """Write predictions for the pool's sources that `model` has not scored, and return their ids."""
    with backend.read() as session:
        sources = model_versions.unscored_sources(session, attempt.project_id, model)
    with backend.storage.writing(attempt.key("predictions")) as folder:
        write_bundle(folder, learner.predict(sources, report))
    return [source.id for source in sources]
