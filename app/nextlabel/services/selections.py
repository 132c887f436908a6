"""Proposing the next batch, with its price."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.choices import Scenario
from nextlabel.db.tables import Project, Round, Selection, Task
from nextlabel.errors import Conflict, InvalidInput, NotFound, TooLarge
from nextlabel.evaluation.cost import BoxForecast
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.selections import BatchSpec
from nextlabel.selection.one_pass import Quota
from nextlabel.selection.pool import MODEL_FREE, PER_DETECTION, Options, Picks, Pool, Strategy
from nextlabel.selection.registry import DEFAULT, runnable_strategy
from nextlabel.services import holdout, jobs, model_versions
from nextlabel.services.outlook import outlook_of
from nextlabel.services.projects import rates_of, require_kind
from nextlabel.services.rows import get
from nextlabel.services.stopping import stop_reason

MAX_BATCH = 100_000
_HELD_OUT_SHARE, _MIN_HELD_OUT, _MAX_HELD_OUT, _MIN_POOL_TO_HOLD_OUT = 0.25, 20, 200, 1000


class Proposer:
    """Makes unsaved selections. It only reads, so a slow strategy holds no lock."""

    def __init__(self, session: Session, project_id: int, request: BatchSpec) -> None:
        self._session, self._request, self._project = session, request, get(session, Project, project_id)
        self._by_drive = request.scenario != Scenario.POOL or request.source_id is not None
        if self._by_drive:
            require_kind(self._project, Kind.IMAGE, "drives and scenarios")
        if request.held_out and (self._by_drive or self._project.rectangles):
            raise InvalidInput(
                "held_out is drawn from the whole pool, in projects that label tiles or classify frames."
            )
        self._model = model_versions.current_model(session, project_id)
        self._rows, self._outlook = outlook_of(session, self._project, self._model, Task.holds_item.is_(True))
        self._holdout = holdout.Holdout(session, self._project, self._rows)

    def propose(self, name: str | None) -> Selection:
        name, request, outlook = name or DEFAULT, self._request, self._outlook
        strategy = self._strategy(name)
        pool, whole = self._pool(strategy)
        size = Quota(fraction=request.fraction).after(whole) if request.fraction else request.size
        if size is not None and min(size, len(pool.candidates)) > MAX_BATCH:
            raise TooLarge(f"A selection holds at most {MAX_BATCH:,} items.")
        held = self._held_out(name, size)
        free = len(pool.candidates)
        if len(held) or self._holdout.held.any():
            pool = pool.narrowed(pool.candidates[~self._holdout.guarded(held)[pool.candidates]])
        picks = self._pick(strategy, pool, size, held)

        rows, notes = np.append(held, picks.rows), _state_notes(self._session, self._project)
        if picks.note:
            notes.append(picks.note)
        elif not len(outlook.labelled):
            notes.append("The pool is empty. Upload a source first.")
        elif len(picks.rows) == len(pool.candidates) and len(rows) != size:
            guarded = " The rest lie beside held-out items." if len(rows) < free else ""
            notes.append(f"Only {len(rows):,} items are left to pick.{guarded}")
        elif size is None and not len(rows):
            notes.append("The budget does not cover one item.")
        if len(held) or request.held_out:
            notes.append(f"{len(held):,} items are drawn at random and held out of training, to score the model on.")
        if unscored := (len(outlook.labelled) - outlook.predictions.present.sum()) * bool(strategy.needs - MODEL_FREE):
            notes.append(f"{unscored:,} items are left out until model {self._project.model_version} has scored them.")
        return priced_selection(
            self._project,
            self._rows.item_ids(rows),
            [0.0] * len(held) + picks.scores.tolist(),
            outlook.evidence.of(rows),
            outlook.forecast,
            held_out=len(held),
            strategy=name,
            scenario=request.scenario,
            metric=request.metric,
            seed=request.seed,
            model_version=self._model.version if self._model else None,
            notes=notes,
        )

    def _strategy(self, name: str) -> Strategy:
        project, scenario, available = self._project, self._request.scenario, self._outlook.available
        hint = f", which {'the uploaded outputs' if project.external else f'{project.kind} projects'} do not have"
        if project.rectangles and scenario.is_one_pass:
            available, hint = available - set(PER_DETECTION), ", and one pass needs one prediction a frame"
        if not self._outlook.predictions.items:
            hint = ", and no model has scored the pool yet"
        return runnable_strategy(name, available, scenario, tiles=project.draws_boxes, hint=hint)

    def _pool(self, strategy: Strategy) -> tuple[Pool, int]:
        """What the strategy may see, and the number of items that a `fraction` is of."""
        pool = self._outlook.pool_for(strategy)
        if not self._by_drive:
            return pool, len(pool.labelled)
        drive, drives = self._request.source_id, self._rows.source_ids()
        known = {source.id for source in self._rows.sources}
        if drive is None:  # the first that no one has begun or, failing that, the latest
            drive = min(known - set(np.unique(drives[self._outlook.labelled]).tolist()), default=max(known, default=0))
        if drive not in known:
            raise NotFound(f"The pool has no ingested source {drive}." if drive else "The pool has no drive yet.")
        if drive not in drives[: len(pool.labelled)]:
            raise Conflict(f"Source {drive} has not been scored yet. Wait for the project's score job.")
        return pool.seen_in(self._request.scenario, drive), int(np.count_nonzero(drives == drive))

    def _held_out(self, name: str, size: int | None) -> Ints:
        """By default only once, and before any strategy has thinned the pool of what it finds telling."""
        request, taken, project = self._request, self._outlook.labelled, self._project
        prices = self._outlook.rates.cost(1, self._outlook.forecast.rates[0])
        batch = int((request.budget or 0) / (prices or 1)) if size is None else size
        usual = min(round(_HELD_OUT_SHARE * batch), _MAX_HELD_OUT)
        count = usual if request.held_out is None else min(request.held_out, batch)
        if request.held_out is None and (
            name != DEFAULT
            or self._by_drive
            or project.rectangles
            or count < _MIN_HELD_OUT
            or len(taken) < max(_MIN_POOL_TO_HOLD_OUT, 2 * batch)
            or self._session.scalar(select(Task.id).where(Task.project_id == project.id, Task.holds_item).limit(1))
            or holdout.has_validation(self._session, project.id)
        ):
            count = 0
        held = self._holdout.draw(taken, min(count, MAX_BATCH), np.random.default_rng([request.seed, 1]))
        return held if size is not None else held[np.cumsum(self._outlook.prices_of(held)) <= (request.budget or 0)]

    def _pick(self, strategy: Strategy, pool: Pool, size: int | None, held: Ints) -> Picks:
        request, outlook = self._request, self._outlook
        options = Options(
            request.metric,
            request.seed,
            request.scenario,
            request.filter_factor,
            request.absolute_change,
            request.fill,
        )
        if size is not None:
            return outlook.pick(strategy, pool, size - len(held), options)
        budget = (request.budget or 0) - float(outlook.prices_of(held).sum())
        return outlook.pick_for(strategy, pool, budget, options, MAX_BATCH - len(held))


def priced_selection(
    project: Project,
    item_ids: Sequence[int],
    scores: Sequence[float],
    evidence: Floats,
    forecast: BoxForecast,
    held_out: int = 0,
    **fields: Any,
) -> Selection:
    """The first `held_out` items are for scoring."""
    columns = (item_ids, scores, forecast.expected_boxes(evidence).tolist(), evidence.tolist())
    return Selection(
        project_id=project.id,
        items=[
            {
                "id": item_id,
                "score": score,
                "expected_boxes": round(boxes, 4),
                "evidence": seen,
                "held_out": index < held_out,
            }
            for index, (item_id, score, boxes, seen) in enumerate(zip(*columns, strict=True))
        ],
        cost_estimate=asdict(forecast.estimate(evidence, rates_of(project))) | {"currency": project.cost["currency"]},
        **fields,
    )


def _state_notes(session: Session, project: Project) -> list[str]:
    notes = []
    if jobs.has_job(session, project.id, JobKind.TRAIN):
        using = f"the previous version, {project.model_version}" if project.model_version else "no model"
        notes.append(f"A new model is still training. This selection uses {using}.")
    if any(jobs.has_job(session, project.id, kind) for kind in (JobKind.INGEST, JobKind.BATCH)):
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
