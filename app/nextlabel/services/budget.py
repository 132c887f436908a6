"""A project's cap on spending."""

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from nextlabel.db.tables import Project, Round, Selection
from nextlabel.errors import Conflict
from nextlabel.schemas.rounds import RoundStatus
from nextlabel.schemas.webhooks import Event
from nextlabel.services.jobs import announce


def _spent(session: Session, project_id: int) -> float:
    return round(session.scalar(select(func.sum(Round.spent)).where(Round.project_id == project_id)) or 0, 6)


def reserved(session: Session, project_id: int) -> float:
    """Each open round holds back what is left of its high estimate."""
    query = (
        select(Selection.cost_estimate, Round.spent)
        .join(Round)
        .where(Round.project_id == project_id, Round.status == RoundStatus.OPEN)
    )
    return round(sum(max(estimate["high"] - spent, 0.0) for estimate, spent in session.execute(query)), 6)


def available(session: Session, project: Project) -> float | None:
    if project.budget is None:
        return None
    return round(max(project.budget - _spent(session, project.id) - reserved(session, project.id), 0), 6)


def require_room(session: Session, project: Project, high: float) -> None:
    """The caller holds the project's lock."""
    left = available(session, project)
    if left is not None and high > left:
        raise Conflict(
            f"This round could cost {high:g}, and {left:g} of the budget of {project.budget:g} is neither spent "
            "nor reserved. Select fewer items, or raise the budget."
        )


def is_reached(session: Session, project: Project) -> bool:
    """Announces it the first time."""
    if project.budget is None or (spent := _spent(session, project.id)) < project.budget:
        return False
    first = update(Project).filter_by(id=project.id, budget_reached=False).values(budget_reached=True)
    if session.scalar(first.returning(Project.id)):
        announce(session, project.id, Event.BUDGET_REACHED, budget=project.budget, spent=spent)
    return True
