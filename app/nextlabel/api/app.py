"""The FastAPI application."""

from importlib.metadata import version

from fastapi import FastAPI

from nextlabel.api import (
    items,
    jobs,
    labels,
    models,
    problems,
    projects,
    reports,
    rounds,
    selections,
    sources,
    streams,
    tasks,
    tokens,
)
from nextlabel.services.backend import Backend
from nextlabel.services.live_passes import LivePasses


def create_app(backend: Backend) -> FastAPI:
    app = FastAPI(
        title="nextlabel",
        summary="An annotation backend that decides what is worth labelling.",
        version=version("nextlabel"),
        generate_unique_id_function=lambda route: route.name,
        redoc_url=None,
    )
    app.state.backend = backend
    app.state.live_passes = LivePasses()
    problems.install(app)
    for resource in (
        projects,
        sources,
        labels,
        items,
        selections,
        streams,
        rounds,
        tasks,
        models,
        jobs,
        reports,
        tokens,
    ):
        app.include_router(resource.router)

    @app.get("/health", tags=["service"])
    async def health() -> dict[str, str]:
        """Answers while the API is up. It needs no token."""
        return {"status": "ok"}

    return app
