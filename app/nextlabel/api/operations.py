"""Health, readiness and metrics, at the root."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from nextlabel.api.routing import Service, for_admins, make_router
from nextlabel.services.readiness import readiness

open_router = APIRouter(tags=["operations"])
router = make_router("operations", prefix="")


@open_router.get("/health")
async def health() -> dict[str, str]:
    """Answers while the API is up. It needs no token."""
    return {"status": "ok"}


@open_router.get("/ready", responses={503: {"model": dict[str, bool], "description": "Something is down"}})
def ready(backend: Service, response: Response) -> dict[str, bool]:
    """Whether the database, the broker and storage answer. It needs no token."""
    parts = readiness(backend)
    response.status_code = 200 if all(parts.values()) else 503
    return parts


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
@for_admins
def metrics(request: Request) -> Response:
    """In Prometheus's format. Request figures are this process's; jobs and tasks are the whole service's."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)
