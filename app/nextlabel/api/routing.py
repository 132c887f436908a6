"""What every route shares: the token check, size limits and common parameters."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.params import Form
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.types import Message

from nextlabel.errors import Unauthorised
from nextlabel.schemas.common import MAX_ID, Problem
from nextlabel.services import tokens
from nextlabel.services.backend import Backend
from nextlabel.services.rows import Paging

Schema = TypeVar("Schema", bound=BaseModel)
BINARY = "application/octet-stream"
_bearer = HTTPBearer(auto_error=False)


class _GuardedRoute(APIRoute):
    """Checks the token and the size first. FastAPI reads a whole upload before it runs any dependency."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        takes_files = self.body_field is not None and isinstance(self.body_field.field_info, Form)

        async def guarded(request: Request) -> Response:
            backend: Backend = request.app.state.backend
            credentials = await _bearer(request)
            if credentials is None:
                raise Unauthorised("Send a token in the header 'Authorization: Bearer <token>'.")
            request.state.token_id = await run_in_threadpool(_authenticate, backend, credentials.credentials)
            limit = backend.settings.max_upload_bytes if takes_files else backend.settings.max_json_bytes
            return await handle(_limited(request, limit))

        return guarded


def _authenticate(backend: Backend, secret: str) -> int:
    with backend.read() as session:
        return tokens.authenticate(session, secret)


def _limited(request: Request, limit: int) -> Request:
    too_large = HTTPException(413, f"The request is larger than the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise too_large
        return message

    return Request(request.scope, receive)


def make_router(tag: str) -> APIRouter:
    problem = {
        "description": "A problem",
        "content": {"application/problem+json": {"schema": Problem.model_json_schema()}},
    }
    return APIRouter(
        prefix="/api/v1",
        tags=[tag],
        route_class=_GuardedRoute,
        dependencies=[Depends(_bearer)],
        responses={"4XX": problem},
    )


def each_as(schema: type[Schema]) -> Callable[[Sequence[Any]], list[Schema]]:
    return lambda rows: [schema.model_validate(row) for row in rows]


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def _token_id(request: Request) -> int:
    return int(request.state.token_id)


async def _paging(
    cursor: Annotated[str, Query(pattern=r"^[0-9]{0,18}$", description="The last page's `next_cursor`.")] = "",
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Paging:
    return Paging(int(cursor or 0), limit)


Service = Annotated[Backend, Depends(_backend)]
Caller = Annotated[int, Depends(_token_id)]
PageQuery = Annotated[Paging, Depends(_paging)]
PathId = Annotated[int, Path(ge=0, le=MAX_ID)]
IdFilter = Annotated[int | None, Query(ge=0, le=MAX_ID)]
