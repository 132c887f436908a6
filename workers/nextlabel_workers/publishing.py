"""The last step of a job that makes a model version."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy.orm import Session

from nextlabel.db.tables import Project
from nextlabel.schemas.webhooks import Event
from nextlabel.services import holdout, jobs, model_versions
from nextlabel.services.backend import delete_after_commit
from nextlabel.services.reports.classes import estimate_pool_classes
from nextlabel.services.rows import get


def publish_version(session: Session, attempt: jobs.Attempt, scored: Sequence[int], **fields: Any) -> dict[str, Any]:
    """`scored` are the sources in the attempt's bundle. Returns the job's result."""
    model = model_versions.publish_model(session, attempt.project_id, attempt.job_id, **fields)
    if model is None:
        delete_after_commit(session, *attempt.all_keys())
        return {"model_version": None}
    model_versions.publish_predictions(session, model, attempt.key("predictions"), scored)
    estimate_pool_classes(session, model)
    model.held_out = holdout.score(session, get(session, Project, model.project_id), model)
    facts = {"model_version": model.version, "validation": model.validation, "held_out": model.held_out}
    jobs.announce(session, model.project_id, Event.MODEL_READY, **facts)
    return {"model_version": model.version}
