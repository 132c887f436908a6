"""Trained models and their predictions. A version appears whole, once it has scored the pool."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import bindparam, delete, exists, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from nextlabel.db.tables import Item, ModelVersion, Project, ScoredSource, Source, Stream
from nextlabel.errors import Conflict
from nextlabel.formats.bundle import Bundle
from nextlabel.formats.predictions import Predictions
from nextlabel.schemas.jobs import JobKind, JobStatus
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Split
from nextlabel.schemas.streams import StreamStatus
from nextlabel.schemas.webhooks import Event
from nextlabel.services import jobs
from nextlabel.services.backend import backend_of, delete_after_commit
from nextlabel.services.projects import require_kind
from nextlabel.services.rows import get

# What is under a key never changes.
_cached_bundle = lru_cache(maxsize=256)(Bundle)
_cached_predictions = lru_cache(maxsize=16)(Predictions)
_LATEST = select(ModelVersion).filter_by(project_id=bindparam("id")).order_by(ModelVersion.version.desc()).limit(1)
_SCORED = (
    select(Source, ScoredSource.bundle_key, ScoredSource.part)
    .join(ScoredSource)
    .where(ScoredSource.model_id == bindparam("model_id"), Source.split == Split.POOL)
    .order_by(ScoredSource.id)
)
_ONE_SCORED = _SCORED.where(Source.id == bindparam("source_id"))


def retrain(session: Session, project_id: int, round_id: int | None = None) -> int | None:
    """The training job's id. A team with its own model is told instead."""
    if get(session, Project, project_id).external:
        jobs.announce(session, project_id, Event.RETRAIN_DUE, round_id=round_id)
        return None
    return jobs.enqueue(session, project_id, JobKind.TRAIN, round_id=round_id).id


def current_model(session: Session, project_id: int) -> ModelVersion | None:
    return session.scalar(_LATEST, {"id": project_id})


def require_our_model(project: Project) -> None:
    if project.external:
        raise Conflict(f"Project {project.id} is external: its team trains the model, and uploads the outputs.")


def weights_key(session: Session, project: Project) -> str:
    return _file_key(session, project, project.model_version, ModelVersion.weights_key)


def onnx_key(session: Session, project: Project, version: int | None) -> str:
    require_kind(project, Kind.IMAGE, "a model for devices")
    return _file_key(session, project, version, ModelVersion.onnx_key)


def _file_key(
    session: Session, project: Project, version: int | None, column: InstrumentedAttribute[str | None]
) -> str:
    require_our_model(project)
    key = session.scalar(select(column).filter_by(project_id=project.id, version=version))
    if key is None:
        raise Conflict(f"Project {project.id} has no model yet. Close a round or import labels to train one.")
    return key


def publish_model(session: Session, project_id: int, job_id: int, **fields: Any) -> ModelVersion | None:
    """None when a later job, which saw more labels, has got there first."""
    project = get(session, Project, project_id, lock=True)
    latest = current_model(session, project_id)
    if latest and latest.job_id > job_id:
        return None
    project.model_version = (project.model_version or 0) + 1
    model = ModelVersion(project_id=project_id, version=project.model_version, job_id=job_id, **fields)
    session.add(model)
    session.flush()
    _prune(session, project_id, model.version - backend_of(session).settings.models_kept)
    return model


def _prune(session: Session, project_id: int, up_to: int) -> None:
    """Old versions keep their scores and lose their files, unless an open stream still runs on them."""
    in_use = exists().where(
        Stream.project_id == project_id,
        Stream.model_version == ModelVersion.version,
        Stream.status == StreamStatus.OPEN,
    )
    old = select(ModelVersion).filter_by(project_id=project_id).where(ModelVersion.version <= up_to, ~in_use)
    for model in session.scalars(
        old.where(ModelVersion.weights_key.is_not(None) | exists().where(ScoredSource.model_id == ModelVersion.id))
    ).all():
        bundles = session.scalars(delete(ScoredSource).filter_by(model_id=model.id).returning(ScoredSource.bundle_key))
        delete_after_commit(session, model.weights_key, model.onnx_key, *set(bundles))
        model.weights_key = model.onnx_key = None


def publish_predictions(session: Session, model: ModelVersion, bundle_key: str, source_ids: Sequence[int]) -> None:
    """`source_ids` are the bundle's parts. Some may since have been deleted, or scored by another job."""
    get(session, Project, model.project_id, lock=True)
    wanted = {source.id for source in unscored_sources(session, model.project_id, model)}
    if wanted.isdisjoint(source_ids):
        delete_after_commit(session, bundle_key)
    session.add_all(
        ScoredSource(model_id=model.id, source_id=source_id, bundle_key=bundle_key, part=part)
        for part, source_id in enumerate(source_ids)
        if source_id in wanted
    )
    score_new_sources(session, model.project_id)


def unscored_sources(session: Session, project_id: int, model: ModelVersion | None) -> Sequence[Source]:
    """The pool's ingested sources that `model` has not seen."""
    query = select(Source).where(
        Source.project_id == project_id, Source.split == Split.POOL, Source.items_key.is_not(None)
    )
    if model:
        query = query.where(Source.id.not_in(select(ScoredSource.source_id).where(ScoredSource.model_id == model.id)))
    return session.scalars(query.order_by(Source.id)).all()


def score_new_sources(session: Session, project_id: int) -> None:
    """One waiting job is enough, as it scores all that is unscored when it starts."""
    project, model = get(session, Project, project_id, lock=True), current_model(session, project_id)
    if (
        model
        and not project.external
        and not jobs.has_job(session, project_id, JobKind.SCORE, (JobStatus.QUEUED,))
        and unscored_sources(session, project_id, model)
    ):
        jobs.enqueue(session, project_id, JobKind.SCORE)


def predictions_for(session: Session, item: Item) -> Predictions | None:
    """The current model's for the item's source, if it predicts anything of the item."""
    _, outputs = predictions(session, current_model(session, item.project_id), item.source_id)
    return outputs if outputs.predicts(item.ordinal) else None


def predictions(
    session: Session, model: ModelVersion | None, source_id: int | None = None
) -> tuple[list[Source], Predictions]:
    """The pool's sources that `model` has scored, or just one, in the order of their predictions."""
    values = {"model_id": model.id if model else None, "source_id": source_id}
    rows = session.execute(_SCORED if source_id is None else _ONE_SCORED, values).all()
    storage = backend_of(session).storage
    bundles = {key: _cached_bundle(storage.path(key)) for key in {key for _, key, _ in rows}}
    return [source for source, _, _ in rows], _cached_predictions(tuple((bundles[key], part) for _, key, part in rows))
