"""Every error as an RFC 9457 problem."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import IntegrityError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.exceptions import HTTPException

from nextlabel.errors import (
    Conflict,
    Forbidden,
    InvalidInput,
    NextlabelError,
    NotFound,
    TooLarge,
    Unauthorised,
    is_disk_full,
    printable,
)
from nextlabel.schemas.common import Problem

_STATUSES = {TooLarge: 413, InvalidInput: 422, NotFound: 404, Conflict: 409, Unauthorised: 401, Forbidden: 403}
_ERRORS_LISTED = 5


def _problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable(detail))
    return JSONResponse(problem.model_dump(), status, headers, media_type="application/problem+json")


def install(app: FastAPI) -> None:
    @app.exception_handler(NextlabelError)
    async def expected(_: Request, error: NextlabelError) -> JSONResponse:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return _problem(status, str(error), {"WWW-Authenticate": "Bearer"} if status == 401 else None)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        causes = []
        for each in error.errors()[:_ERRORS_LISTED]:
            if isinstance(each.get("input"), bytes):
                causes.append("send the body with the header 'Content-Type: application/json'")
            elif each["type"] == "json_invalid":
                causes.append(f"the body is not valid JSON at character {each['loc'][-1]}: {each['ctx']['error']}")
            else:
                place = ".".join(map(str, each["loc"][1:] or each["loc"]))
                cause = each["msg"].removeprefix("Value error, ")
                causes.append(cause if (place, each["type"]) == ("body", "value_error") else f"{place}: {cause}")
        return _problem(422, "; ".join(causes) + ".")

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> JSONResponse:
        causes = {404: "There is no such route.", 405: f"This route does not take {request.method}."}
        cause = f"{causes[error.status_code]} /docs lists them all." if error.status_code in causes else error.detail
        return _problem(error.status_code, cause, error.headers)

    @app.exception_handler(IntegrityError)
    async def overtaken(_: Request, error: IntegrityError) -> JSONResponse:
        return _problem(409, "Another request changed the same thing at the same moment. Try again.")


def unexpected_problem(error: Exception) -> JSONResponse:
    if is_disk_full(error):
        return _problem(507, "The disk is full. Nothing was changed: try again when there is room.")
    if isinstance(error, OperationalError | PoolTimeout | OSError):
        return _problem(503, "The database or storage is unavailable. Try again.", {"Retry-After": "2"})
    return _problem(500, f"The service failed with {type(error).__name__}. Its log has the details.")
