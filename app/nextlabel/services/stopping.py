"""Whether a project has met one of its stopping rules."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Project, Round
from nextlabel.evaluation.stopping import StoppingRules
from nextlabel.schemas.rounds import RoundStatus
from nextlabel.services import ledger
from nextlabel.services.model_versions import current_model


def counted_rounds(session: Session, project_id: int) -> int:
    query = select(func.count()).where(Round.project_id == project_id, Round.status != RoundStatus.CANCELLED)
    return session.scalar(query) or 0


def stop_reason(session: Session, project: Project) -> str | None:
    model = current_model(session, project.id)
    # Held-out tasks are few, so a target counts as reached only by the low end of their interval.
    score = None if model is None else (model.validation or {}).get("mean", (model.held_out or {}).get("low"))
    spent = ledger.total(session, project.id).cost
    return StoppingRules(**project.stop).reason(score, counted_rounds(session, project.id), spent)
