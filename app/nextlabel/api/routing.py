"""What every route shares: the access check, size limits and common parameters."""

import re
from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.params import Form
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.types import Message

from nextlabel.errors import InvalidInput, Unauthorised
from nextlabel.schemas.common import MAX_ID, Problem
from nextlabel.schemas.people import Role
from nextlabel.services import access
from nextlabel.services.backend import Backend
from nextlabel.services.rows import Paging

Schema = TypeVar("Schema", bound=BaseModel)
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
BINARY = "application/octet-stream"
_bearer = HTTPBearer(auto_error=False)
_RULES: dict[Callable[..., Any], access.Rule] = {}


def _allow(rule: access.Rule, who: str) -> Callable[[Endpoint], Endpoint]:
    def declare(endpoint: Endpoint) -> Endpoint:
        _RULES[endpoint] = rule
        endpoint.__doc__ = f"{endpoint.__doc__ or ''}\n\nFor {who}.".strip()
        return endpoint

    return declare


# Every route carries one of these. One that does not stops the application from starting.
for_anyone = _allow(access.Rule(), "any user")
for_annotators = _allow(access.Rule(Role.ANNOTATOR), "the project's members; an annotator reaches only their own tasks")
for_reviewers = _allow(access.Rule(Role.REVIEWER), "the project's reviewers and managers")
for_managers = _allow(access.Rule(Role.MANAGER), "the project's managers")
for_devices = _allow(access.Rule(Role.MANAGER, devices=True), "the project's managers and device tokens")
for_admins = _allow(access.Rule(admin=True), "admins")


class _GuardedRoute(APIRoute):
    """Checks access and size first. FastAPI reads a whole upload before it runs any dependency."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, rule = super().get_route_handler(), _RULES[self.endpoint]
        takes_files = self.body_field is not None and isinstance(self.body_field.field_info, Form)

        async def guarded(request: Request) -> Response:
            backend: Backend = request.app.state.backend
            credentials = await _bearer(request)
            if credentials is None:
                raise Unauthorised("Send a token in the header 'Authorization: Bearer <token>'.")
            request.state.caller = await run_in_threadpool(
                _admit, backend, credentials.credentials, rule, request.path_params
            )
            limit = backend.settings.max_upload_bytes if takes_files else backend.settings.max_json_bytes
            return await handle(_limited(request, limit))

        return guarded


def _admit(backend: Backend, secret: str, rule: access.Rule, ids: dict[str, str]) -> access.Caller:
    with backend.read() as session:
        caller = access.authenticate(session, secret)
        # Plain digits only, so that the id checked here is the one that the route then reads.
        if not all(re.fullmatch(r"[0-9]{1,18}", value) for value in ids.values()):
            raise InvalidInput("An id in the path is not a whole number of up to 18 digits.")
        return access.authorise(session, caller, rule, {name: int(value) for name, value in ids.items()})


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


def make_router(tag: str, prefix: str = "/api/v1") -> APIRouter:
    problem = {
        "description": "A problem",
        "content": {"application/problem+json": {"schema": Problem.model_json_schema()}},
    }
    return APIRouter(
        prefix=prefix,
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


async def _caller(request: Request) -> access.Caller:
    caller: access.Caller = request.state.caller
    return caller


async def _paging(
    cursor: Annotated[str, Query(pattern=r"^[0-9]{0,18}$", description="The last page's `next_cursor`.")] = "",
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Paging:
    return Paging(int(cursor or 0), limit)


Service = Annotated[Backend, Depends(_backend)]
Caller = Annotated[access.Caller, Depends(_caller)]
PageQuery = Annotated[Paging, Depends(_paging)]
PathId = Annotated[int, Path(ge=0, le=MAX_ID)]
IdFilter = Annotated[int | None, Query(ge=0, le=MAX_ID)]
