"""Proposing the next batch, with its price."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Project, Round, Selection, Task
from nextlabel.errors import Conflict, NotFound, TooLarge
from nextlabel.evaluation.cost import BoxForecast, Evidence
from nextlabel.geometry.arrays import Floats
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.selections import SelectionCreate
from nextlabel.selection.batch import pick_count, pick_within_budget
from nextlabel.selection.one_pass import Quota
from nextlabel.selection.pool import Options, Pool, Scenario
from nextlabel.selection.registry import default_strategy, runnable_strategy
from nextlabel.services import jobs, model_versions
from nextlabel.services.forecast import box_forecast
from nextlabel.services.pool import PoolRows
from nextlabel.services.projects import rates_of, require_kind
from nextlabel.services.rows import get
from nextlabel.services.stopping import stop_reason

MAX_BATCH = 100_000


def propose(session: Session, project_id: int, request: SelectionCreate) -> Selection:
    """An unsaved selection. This only reads, so a slow strategy holds no lock."""
    project = get(session, Project, project_id)
    if request.scenario != Scenario.POOL or request.source_id is not None:
        require_kind(project, Kind.IMAGE, "drives and scenarios")
    model = model_versions.current_model(session, project_id)
    scored, predictions = model_versions.predictions(session, model)
    unscored = model_versions.unscored_sources(session, project_id, model)
    name = request.strategy or default_strategy(predictions.names(), request.scenario)
    hint = f", which {project.kind} projects do not have" if scored else ", and no model has scored the pool yet"
    strategy = runnable_strategy(
        name, predictions.names(), request.scenario, tiles=project.kind != Kind.IMAGE, hint=hint
    )

    rows = PoolRows(session, project_id, scored if strategy.needs else [*scored, *unscored])
    labelled, shown = rows.covered(Task.holds_item.is_(True)), predictions.shown()
    inputs = {each: predictions[each] for each in strategy.needs}
    pool = Pool(labelled, inputs, shown, rows.source_ids(), len(project.classes))
    whole = len(labelled)
    if request.scenario != Scenario.POOL or request.source_id is not None:
        drive = _current_drive(rows, pool, request.source_id, [source.id for source in unscored])
        pool, whole = pool.seen_in(request.scenario, drive), int(np.count_nonzero(pool.drives == drive))

    evidence = Evidence(labelled, shown, predictions["probabilities"] if scored else None)
    forecast, rates = box_forecast(session, project, evidence), rates_of(project)
    options = Options(request.metric, request.seed, request.scenario, absolute_change=request.absolute_change)
    size = Quota(fraction=request.fraction).after(whole) if request.fraction else request.size
    if size is None:
        picks = pick_within_budget(
            strategy,
            pool,
            request.budget or 0,
            lambda picked: rates.per_item + rates.per_box * forecast.expected_boxes(evidence.of(picked)),
            options,
            MAX_BATCH,
        )
    elif min(size, len(pool.candidates)) > MAX_BATCH:
        raise TooLarge(f"A selection holds at most {MAX_BATCH:,} items.")
    else:
        picks = pick_count(strategy, pool, size, options)

    notes = _state_notes(session, project)
    if len(picks.rows) == len(pool.candidates) and len(picks.rows) != size:
        notes.append(f"Only {len(picks.rows):,} items are left to pick.")
    elif size is None and not len(picks.rows):
        notes.append("The budget does not cover one item.")
    if strategy.needs and unscored:
        notes.append(f"{len(unscored):,} sources are left out until model {project.model_version} has scored them.")
    return priced_selection(
        project,
        rows.item_ids(picks.rows),
        picks.scores.tolist(),
        evidence.of(picks.rows),
        forecast,
        strategy=name,
        scenario=request.scenario,
        metric=request.metric,
        seed=request.seed,
        model_version=model.version if model else None,
        notes=notes,
    )


def priced_selection(
    project: Project,
    item_ids: Sequence[int],
    scores: Sequence[float],
    evidence: Floats,
    forecast: BoxForecast,
    **fields: Any,
) -> Selection:
    columns = (item_ids, scores, forecast.expected_boxes(evidence).tolist(), evidence.tolist())
    return Selection(
        project_id=project.id,
        items=[
            {"id": item_id, "score": score, "expected_boxes": round(boxes, 4), "evidence": seen}
            for item_id, score, boxes, seen in zip(*columns, strict=True)
        ],
        cost_estimate=asdict(forecast.estimate(evidence, rates_of(project))) | {"currency": project.cost["currency"]},
        **fields,
    )


def _current_drive(rows: PoolRows, pool: Pool, asked: int | None, unscored: Sequence[int]) -> int:
    """Unless one is asked for: the first that no one has begun or, failing that, the latest."""
    known = sorted(source.id for source in rows.sources)
    if asked is None:
        begun = set(rows.source_ids()[pool.labelled].tolist())
        asked = min({*known, *unscored} - begun, default=max(known, default=0))
    if asked not in known and asked in unscored:
        raise Conflict(f"Source {asked} has not been scored yet. Wait for the project's score job.")
    if asked not in known:
        raise NotFound(f"The pool has no ingested source {asked}." if asked else "The pool has no drive yet.")
    return asked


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
        raise Conflict(f"Selection {selection_id} is the record of round {round_id}, so it cannot be deleted.")
    session.delete(selection)
