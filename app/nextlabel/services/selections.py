"""Proposing the next batch, with its price."""

from dataclasses import asdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Project, Round, Selection, Task
from nextlabel.errors import Conflict, TooLarge
from nextlabel.evaluation.cost import Evidence
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.selections import SelectionCreate
from nextlabel.selection.batch import pick_count, pick_within_budget
from nextlabel.selection.pool import Options, Pool
from nextlabel.selection.registry import runnable_strategy
from nextlabel.services import jobs, model_versions
from nextlabel.services.forecast import box_forecast
from nextlabel.services.pool import PoolRows
from nextlabel.services.projects import rates_of
from nextlabel.services.rows import get
from nextlabel.services.stopping import stop_reason

MAX_BATCH = 100_000


def propose(session: Session, project_id: int, request: SelectionCreate) -> Selection:
    """An unsaved selection. This only reads, so a slow strategy holds no lock."""
    project = get(session, Project, project_id)
    model = model_versions.current_model(session, project_id)
    scored, predictions = model_versions.predictions(session, model)
    unscored = model_versions.unscored_sources(session, project_id, model)
    name = request.strategy or ("entropy_core_set" if scored else "random")
    available = [each for each in ("embeddings", "probabilities") if each in predictions]
    strategy = runnable_strategy(name, available, ", and no model has scored the pool yet")

    rows = PoolRows(session, project_id, [*scored] if strategy.needs else [*scored, *unscored])
    labelled = rows.covered(Task.holds_item.is_(True))
    shown = predictions.shown() if scored else None
    pool = Pool(
        labelled,
        shown=shown,
        classes=len(project.classes),
        **{each: predictions[each] for each in strategy.needs},
    )
    evidence = Evidence(labelled, shown, predictions["probabilities"] if scored else None)
    forecast, rates = box_forecast(session, project), rates_of(project)
    options = Options(request.metric, request.seed)
    if request.budget is None:
        size = request.size or 0
        if min(size, len(pool.candidates)) > MAX_BATCH:
            raise TooLarge(f"A selection holds at most {MAX_BATCH:,} items.")
        picks = pick_count(strategy, pool, size, options)
    else:
        picks = pick_within_budget(
            strategy,
            pool,
            request.budget,
            lambda picked: rates.per_item + rates.per_box * forecast.expected_boxes(evidence.of(picked)),
            options,
            MAX_BATCH,
        )

    notes = [*picks.notes, *_state_notes(session, project)]
    if len(picks.rows) == len(pool.candidates) and len(picks.rows) != request.size:
        notes.append(f"Only {len(picks.rows):,} items are left to pick.")
    elif request.budget is not None and not len(picks.rows):
        notes.append("The budget does not cover one item.")
    if strategy.needs and unscored:
        notes.append(
            f"{len(unscored):,} sources are left out until model {project.model_version} has scored them."
        )
    batch = evidence.of(picks.rows)
    columns = (
        rows.item_ids(picks.rows),
        picks.scores.tolist(),
        forecast.expected_boxes(batch).tolist(),
        batch.tolist(),
    )
    return Selection(
        project_id=project_id,
        strategy=name,
        metric=request.metric,
        seed=request.seed,
        model_version=model.version if model else None,
        items=[
            {"id": item_id, "score": score, "expected_boxes": round(boxes, 4), "evidence": seen}
            for item_id, score, boxes, seen in zip(*columns, strict=True)
        ],
        cost_estimate=asdict(forecast.estimate(batch, rates)) | {"currency": project.cost["currency"]},
        notes=notes,
    )


def _state_notes(session: Session, project: Project) -> list[str]:
    notes = []
    if jobs.has_job(session, project.id, JobKind.TRAIN):
        using = f"the previous version, {project.model_version}" if project.model_version else "no model"
        notes.append(f"A new model is still training. This selection uses {using}.")
    if jobs.has_job(session, project.id, JobKind.INGEST):
        notes.append("Sources that are still being ingested are left out.")
    if reason := stop_reason(session, project):
        notes.append(f"{reason} No round can open until that rule is changed.")
    return notes


def save(session: Session, selection: Selection) -> None:
    get(session, Project, selection.project_id)
    session.add(selection)


def delete_selection(session: Session, selection_id: int) -> None:
    selection = get(session, Selection, selection_id, lock=True)
    if round_id := session.scalar(select(Round.id).where(Round.selection_id == selection_id)):
        raise Conflict(
            f"Selection {selection_id} is the record of round {round_id}, so it cannot be deleted."
        )
    session.delete(selection)
