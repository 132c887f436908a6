from collections.abc import Sequence
from typing import Any, Literal

from fastapi import Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from nextlabel.api.routing import PathId, Service, for_managers, make_router
from nextlabel.db.tables import Project
from nextlabel.schemas.items import ItemMap
from nextlabel.schemas.reports import (
    AnnotatorRow,
    AnnotatorsReport,
    ClassCount,
    ClassesReport,
    CostReport,
    ModelRead,
    ProgressReport,
    RoundCost,
)
from nextlabel.services import maps
from nextlabel.services.reports import annotators, classes, cost, progress
from nextlabel.services.reports.tables import table_csv
from nextlabel.services.rows import get
from nextlabel.web.summary import render_summary

router = make_router("reports")
Format = Literal["json", "csv"]
_OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


def _csv(name: str, rows: Sequence[BaseModel], kind: type[BaseModel]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(table_csv(rows, kind), media_type="text/csv", headers=headers)


@router.get("/projects/{project_id}/reports/cost", response_model=CostReport, responses=_OR_CSV)
@for_managers
def cost_report(project_id: PathId, backend: Service, format: Format = "json") -> CostReport | Response:
    """As CSV, one row a round."""
    with backend.read() as session:
        report = cost.cost_report(session, project_id)
    return report if format == "json" else _csv("cost", report.rounds, RoundCost)


@router.get("/projects/{project_id}/reports/progress", response_model=ProgressReport, responses=_OR_CSV)
@for_managers
def progress_report(project_id: PathId, backend: Service, format: Format = "json") -> ProgressReport | Response:
    """As CSV, one row a model version."""
    with backend.read() as session:
        report = progress.progress_report(session, project_id)
    return report if format == "json" else _csv("progress", report.models, ModelRead)


@router.get("/projects/{project_id}/reports/classes", response_model=ClassesReport, responses=_OR_CSV)
@for_managers
def classes_report(project_id: PathId, backend: Service, format: Format = "json") -> ClassesReport | Response:
    with backend.read() as session:
        report = classes.classes_report(session, project_id)
    return report if format == "json" else _csv("classes", report.classes, ClassCount)


@router.get("/projects/{project_id}/reports/annotators", response_model=AnnotatorsReport, responses=_OR_CSV)
@for_managers
def annotators_report(project_id: PathId, backend: Service, format: Format = "json") -> AnnotatorsReport | Response:
    with backend.read() as session:
        report = annotators.annotators_report(session, project_id)
    return report if format == "json" else _csv("annotators", report.annotators, AnnotatorRow)


@router.get("/projects/{project_id}/reports/summary", response_class=HTMLResponse)
@for_managers
def summary_report(project_id: PathId, backend: Service) -> HTMLResponse:
    """One self-contained page to send to a client. It names no annotator."""
    with backend.read() as session:
        page = render_summary(
            get(session, Project, project_id).name,
            cost.cost_report(session, project_id),
            progress.progress_report(session, project_id),
            classes.classes_report(session, project_id),
        )
    return HTMLResponse(page, headers={"Content-Disposition": 'attachment; filename="report.html"'})


@router.get("/sources/{source_id}/map")
@for_managers
def source_map(source_id: PathId, backend: Service) -> ItemMap:
    """A cloud's tiles by place, or a drive's frames by time."""
    with backend.read() as session:
        return maps.source_map(session, source_id)


@router.get("/projects/{project_id}/embedding-map")
@for_managers
def embedding_map(project_id: PathId, backend: Service) -> ItemMap:
    with backend.read() as session:
        return maps.embedding_map(session, project_id)
