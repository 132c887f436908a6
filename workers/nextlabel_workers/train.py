"""Retrain from scratch, evaluate, score the pool, and publish all of it as the next model version."""

from dataclasses import asdict

import numpy as np
from sqlalchemy.orm import Session

from nextlabel.db.tables import Project, Source, Task
from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.inputs import CloudLabels
from nextlabel.models.scoring import evaluate
from nextlabel.models.training import TrainingOptions, train_detector
from nextlabel.models.weights import save_detector
from nextlabel.schemas.sources import Split
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services import jobs, ledger, model_versions
from nextlabel.services.backend import Backend, delete_after_commit
from nextlabel.services.items import items_path
from nextlabel.services.objects import load_objects
from nextlabel.services.pool import PoolRows
from nextlabel.services.rows import get
from nextlabel.services.sources import all_sources
from nextlabel_workers.runner import Report
from nextlabel_workers.score import score_sources


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    report(0, "Loading labels")
    with backend.read() as session:
        project = get(session, Project, attempt.project_id)
        spent = ledger.total(session, project.id)
        training, validation, test = (_labels(session, project.id, split) for split in Split)
    options = TrainingOptions(project.class_sizes, **project.training)
    network = train_detector(
        training, Tiling(**project.tiling), options, lambda done: report(0.8 * done, "Training")
    )
    with backend.storage.writing(attempt.key("weights")) as path:
        save_detector(network, path)

    report(0.8, "Evaluating")
    scores = {
        name: asdict(evaluate(network, [(each.cloud, each.objects) for each in clouds], project.classes)[0])
        for name, clouds in (("validation", validation), ("test", test))
        if clouds
    }
    scored = score_sources(
        backend, attempt, network, None, lambda done: report(0.85 + 0.15 * done, "Scoring the pool")
    )

    with backend.write() as session:
        job = jobs.succeed(session, attempt)
        model = model_versions.publish_model(
            session,
            project.id,
            attempt.job_id,
            round_id=attempt.arguments["round_id"],
            weights_key=attempt.key("weights"),
            spent=spent.model_dump(),
            device=str(network.head.weight.device),
            **scores,
        )
        job.result = {"model_version": model.version if model else None}
        if model:
            model_versions.publish_predictions(session, model, attempt.key("predictions"), scored)
        else:
            delete_after_commit(session, *attempt.all_keys())


def _labels(session: Session, project_id: int, split: Split) -> list[CloudLabels]:
    """What is known of the split's clouds. Only those that are fully labelled can be scored against."""
    sources = all_sources(session, project_id, Source.split == split, Source.items_key.is_not(None))
    rows = PoolRows(session, project_id, sources)
    labelled = np.split(rows.covered(Task.status == TaskStatus.SUBMITTED), rows.bounds[1:-1])
    known = []
    for source, tiles in zip(sources, labelled, strict=False):
        objects, _ = load_objects(session, source.id)
        if source.fully_labelled or (split == Split.POOL and (tiles.any() or len(objects))):
            known.append(CloudLabels(TiledCloud(items_path(session, source)), objects, tiles))
    return known
