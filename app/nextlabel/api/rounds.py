from functools import partial

from nextlabel.api.routing import PageQuery, PathId, Service, for_managers, make_router
from nextlabel.db.tables import Round
from nextlabel.schemas.common import Page
from nextlabel.schemas.rounds import RoundCreate, RoundRead, RoundStatus
from nextlabel.services import rounds
from nextlabel.services.rows import get, page

router = make_router("rounds")


@router.post("/projects/{project_id}/rounds", status_code=201)
@for_managers
def open_round(project_id: PathId, request: RoundCreate, backend: Service) -> RoundRead:
    """Makes a task for each item of the selection. Sending it again gives the same round."""
    with backend.write() as session:
        return rounds.present_rounds(session, [rounds.open_round(session, project_id, request.selection_id)])[0]


@router.get("/projects/{project_id}/rounds")
@for_managers
def list_rounds(project_id: PathId, paging: PageQuery, backend: Service) -> Page[RoundRead]:
    with backend.read() as session:
        return page(session, Round, paging, partial(rounds.present_rounds, session), project_id=project_id)


@router.get("/rounds/{round_id}")
@for_managers
def read_round(round_id: PathId, backend: Service) -> RoundRead:
    with backend.read() as session:
        return rounds.present_rounds(session, [get(session, Round, round_id)])[0]


@router.post("/rounds/{round_id}/close")
@for_managers
def close_round(round_id: PathId, backend: Service) -> RoundRead:
    """Ends it early and retrains on what was submitted. A round closes by itself after its last task."""
    with backend.write() as session:
        return rounds.present_rounds(session, [rounds.end_round(session, round_id, RoundStatus.CLOSED)])[0]


@router.post("/rounds/{round_id}/cancel")
@for_managers
def cancel_round(round_id: PathId, backend: Service) -> RoundRead:
    """Ends it without retraining. Submitted work is kept."""
    with backend.write() as session:
        return rounds.present_rounds(session, [rounds.end_round(session, round_id, RoundStatus.CANCELLED)])[0]
