from nextlabel.api.routing import PageQuery, PathId, Service, each_as, for_anyone, for_managers, make_router
from nextlabel.db.tables import Selection
from nextlabel.schemas.common import Page
from nextlabel.schemas.selections import (
    ComparedSelection,
    Comparison,
    ComparisonCreate,
    SelectionCreate,
    SelectionRead,
    SelectionSummary,
    StrategyRead,
)
from nextlabel.selection.registry import STRATEGIES, scenarios_of, works_on_tiles
from nextlabel.services import selections
from nextlabel.services.rows import get, page

router = make_router("selections")


@router.get("/strategies")
@for_anyone
def list_strategies() -> list[StrategyRead]:
    return [
        StrategyRead(
            name=name,
            summary=each.summary,
            needs=sorted(each.needs),
            scenarios=scenarios_of(each),
            for_tiles=works_on_tiles(name),
        )
        for name, each in STRATEGIES.items()
    ]


@router.post("/projects/{project_id}/selections", status_code=201)
@for_managers
def create_selection(project_id: PathId, request: SelectionCreate, backend: Service) -> SelectionRead:
    """Proposes a batch and prices it. Nothing is reserved until it opens as a round."""
    with backend.read() as session:
        selection = selections.Proposer(session, project_id, request).propose(request.strategy)
    with backend.write() as session:
        selections.save(session, selection)
    return SelectionRead.model_validate(selection)


@router.post("/projects/{project_id}/selections/compare", status_code=201)
@for_managers
def compare_strategies(project_id: PathId, request: ComparisonCreate, backend: Service) -> Comparison:
    """One priced selection for each strategy, from the same model and pool. Any of them can open as a round."""
    with backend.read() as session:
        proposer = selections.Proposer(session, project_id, request)
        proposed = {name: proposer.propose(name) for name in dict.fromkeys(request.strategies)}
    with backend.write() as session:
        for selection in proposed.values():
            selections.save(session, selection)
    items = {name: {item["id"] for item in selection.items} for name, selection in proposed.items()}
    compared = []
    for name, selection in proposed.items():
        read = SelectionRead.model_validate(selection)
        cost, boxes = read.cost_estimate.cost, read.cost_estimate.boxes
        shared = {other: len(items[name] & items[other]) for other in items if other != name}
        compared.append(
            ComparedSelection(**dict(read), cost_per_box=round(cost / boxes, 4) if boxes else None, shared_items=shared)
        )
    return Comparison(selections=compared)


@router.get("/projects/{project_id}/selections")
@for_managers
def list_selections(project_id: PathId, paging: PageQuery, backend: Service) -> Page[SelectionSummary]:
    with backend.read() as session:
        return page(session, Selection, paging, each_as(SelectionSummary), project_id=project_id)


@router.get("/selections/{selection_id}")
@for_managers
def read_selection(selection_id: PathId, backend: Service) -> SelectionRead:
    with backend.read() as session:
        return SelectionRead.model_validate(get(session, Selection, selection_id))


@router.delete("/selections/{selection_id}", status_code=204)
@for_managers
def delete_selection(selection_id: PathId, backend: Service) -> None:
    with backend.write() as session:
        selections.delete_selection(session, selection_id)
