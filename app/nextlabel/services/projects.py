"""Projects and their settings."""

from dataclasses import asdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Job, Project, Round
from nextlabel.errors import Conflict, InvalidInput
from nextlabel.evaluation.cost import Rates
from nextlabel.geometry.tiling import Tiling
from nextlabel.schemas.projects import Backbone, Kind, ProjectCreate, ProjectUpdate, TilingSpec
from nextlabel.services import ledger
from nextlabel.services.backend import delete_after_commit
from nextlabel.services.classes import change_classes
from nextlabel.services.rows import get


def create_project(session: Session, request: ProjectCreate) -> Project:
    sizes = [each.size for each in request.classes]
    of_images = request.kind == Kind.IMAGE
    if request.tiling if of_images else request.backbone:
        raise InvalidInput(f"{'tiling' if of_images else 'backbone'} does not apply to {request.kind} projects.")
    if request.rectangles and not (of_images and request.external):
        raise InvalidInput("rectangles are for external image projects, as our own model does not find them.")
    asked = request.tiling or TilingSpec()
    project = Project(
        **request.model_dump(exclude={"classes", "tiling", "backbone"}),
        classes=[each.name for each in request.classes],
        class_sizes=sizes,
        tiling=None if of_images else asdict(Tiling.for_sizes(sizes, asked.size, asked.overlap)),
        backbone=(request.backbone or Backbone.RESNET18) if of_images else None,
    )
    session.add(project)
    session.flush()
    return project


def update_project(session: Session, project_id: int, request: ProjectUpdate) -> Project:
    project = get(session, Project, project_id, lock=True)
    currency = project.cost["currency"]
    for name, value in request.model_dump(exclude_unset=True, exclude={"add_classes", "rename_classes"}).items():
        if value is None and name != "budget":
            raise InvalidInput(f"{name} cannot be null.")
        setattr(project, name, getattr(project, name) | value if isinstance(value, dict) else value)
    if project.cost["currency"] != currency and ledger.total(session, project_id).items:
        raise Conflict(f"Work has been paid for in {currency}, so the currency cannot change.")
    if "budget" in request.model_fields_set:
        project.budget_reached = False
    change_classes(project, request.rename_classes or {}, request.add_classes or [])
    return project


def delete_project(session: Session, project_id: int, *, discard_labels: bool) -> None:
    for table in (Round, Job):  # annotators and workers lock these before the project
        session.execute(select(table.id).filter_by(project_id=project_id).with_for_update(key_share=True))
    project = get(session, Project, project_id, lock=True)
    if not discard_labels and (paid := ledger.total(session, project_id).items):
        raise Conflict(f"The project holds {paid:,} submitted tasks. To delete them too, add ?discard_labels=true.")
    session.delete(project)
    delete_after_commit(session, project_key(project_id))


def project_key(project_id: int) -> str:
    """All of a project's files are under this key."""
    return f"projects/{project_id}"


def require_kind(project: Project, kind: Kind, what: str) -> None:
    if project.kind != kind:
        raise InvalidInput(f"Only {kind} projects have {what}, and project {project.id} is of kind {project.kind}.")


def tiling_of(project: Project) -> Tiling:
    assert project.tiling is not None
    return Tiling(**project.tiling)


def rates_of(project: Project) -> Rates:
    """What an item and a box are expected to cost, with their share of review and double labelling."""
    cost, quality = project.cost, project.quality
    labels = 1 + quality["double_share"] * cost["double_factor"]
    return Rates(labels * cost["per_item"] + quality["review_share"] * cost["per_review"], labels * cost["per_box"])
