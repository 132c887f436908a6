"""The FastAPI application."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse

from nextlabel.api import (
    external,
    handovers,
    items,
    jobs,
    labels,
    models,
    operations,
    people,
    problems,
    projects,
    reports,
    rounds,
    selections,
    sources,
    streams,
    tasks,
    tokens,
    uploads,
    webhooks,
)
from nextlabel.api.observation import Observation, new_registry
from nextlabel.services.backend import Backend
from nextlabel.services.live_passes import LivePasses
from nextlabel.web import API_PAGE, Pages


def create_app(backend: Backend) -> FastAPI:
    app = FastAPI(
        title="nextlabel",
        summary="An annotation backend that decides what is worth labelling.",
        version=version("nextlabel"),
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # FastAPI's own page runs whatever a CDN has today
        redoc_url=None,
    )
    app.state.backend = backend
    app.state.live_passes = LivePasses()
    problems.install(app)
    app.state.metrics = new_registry(backend)
    app.add_middleware(Observation, app.state.metrics)
    of_projects = (
        tasks,  # first, as routes are tried in turn and these are the busiest
        projects,
        sources,
        uploads,
        labels,
        items,
        selections,
        streams,
        rounds,
        handovers,
        models,
        external,
        jobs,
        reports,
        webhooks,
    )
    for resource in (*of_projects, people, tokens, operations):
        app.include_router(resource.router)
    app.include_router(operations.open_router)
    pages = Pages()
    app.mount("/static", pages)

    @app.get("/", include_in_schema=False)
    async def dashboard(request: Request) -> Response:
        return await pages.get_response("index.html", request.scope)

    @app.get("/docs", include_in_schema=False)
    async def described_routes() -> Response:
        return FileResponse(API_PAGE)

    return app
