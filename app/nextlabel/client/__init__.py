"""A Python client for the API."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
from pydantic import BaseModel

from nextlabel.errors import NextlabelError
from nextlabel.schemas.jobs import JobRead, JobStatus

Schema = TypeVar("Schema", bound=BaseModel)


class ApiError(NextlabelError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class JobFailed(NextlabelError):
    """A job failed or was cancelled."""


class Client:
    """Paths are under `/api/v1`. Replies come back as the schema that is asked for."""

    def __init__(self, url: str, token: str, **options: Any) -> None:
        """`options` go to `httpx.Client`."""
        options.setdefault("timeout", 120)
        self.http = httpx.Client(
            base_url=f"{url.rstrip('/')}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            **options,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        response = self.http.request(method, path, **options)
        if response.is_error:
            is_problem = response.headers.get("content-type") == "application/problem+json"
            raise ApiError(response.status_code, response.json()["detail"] if is_problem else response.reason_phrase)
        return response

    def get(self, path: str, reply: type[Schema], **query: Any) -> Schema:
        return reply.model_validate_json(self.request("GET", path, params=query).content)

    def post(self, path: str, reply: type[Schema], **body: Any) -> Schema:
        return reply.model_validate_json(self.request("POST", path, json=body).content)

    def upload(self, path: str, reply: type[Schema], file: Path, **form: str | Sequence[str]) -> Schema:
        with file.open("rb") as opened:
            response = self.request("POST", path, files={"file": (file.name, opened)}, data=form)
        return reply.model_validate_json(response.content)

    def each(self, path: str, item: type[Schema], **query: Any) -> Iterator[Schema]:
        """Everything in a list, fetched a page at a time."""
        cursor: str | None = ""
        while cursor is not None:
            page = self.request("GET", path, params=query | {"cursor": cursor, "limit": 1000}).json()
            yield from map(item.model_validate, page["items"])
            cursor = page["next_cursor"]

    def wait(self, job_id: int, watch: Callable[[JobRead], None] = lambda job: None) -> JobRead:
        pause = 0.02
        while True:
            job = self.get(f"/jobs/{job_id}", JobRead)
            watch(job)
            if job.status == JobStatus.SUCCEEDED:
                return job
            if job.status in (JobStatus.FAILED, JobStatus.CANCELLED):
                raise JobFailed(job.error or f"Job {job_id} was cancelled.")
            time.sleep(pause)
            pause = min(2 * pause, 0.5)
