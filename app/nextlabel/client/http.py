"""Calls to any route of the API."""

import re
import shutil
import time
from collections.abc import Callable, Iterator
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

import httpx
from pydantic import BaseModel

from nextlabel.errors import InvalidInput, NextlabelError
from nextlabel.schemas.jobs import JobRead, JobStatus

Schema = TypeVar("Schema", bound=BaseModel)
Watch = Callable[[JobRead], None]
_PREFIX, _LARGE_FILE_BYTES = "/api/v1", 2**28


class ApiError(NextlabelError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class JobFailed(NextlabelError):
    """A job failed or was cancelled."""


def _checked(response: httpx.Response) -> httpx.Response:
    if not response.is_success:
        response.read()
        is_problem = response.headers.get("content-type") == "application/problem+json"
        raise ApiError(response.status_code, response.json()["detail"] if is_problem else response.reason_phrase)
    return response


def _free_name(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(each for each in chain([path], numbered) if not each.exists())


class Connection:
    """Paths are under `/api/v1`, and may begin with it. Replies come back as the schema that is asked for."""

    def __init__(self, url: str, token: str, **options: Any) -> None:
        """`options` go to `httpx.Client`."""
        # The service is silent while it selects from a large pool, stores a large file or prepares an export.
        self._patience = options.get("timeout", httpx.Timeout(120, read=3600))
        options.setdefault("timeout", 120)
        self.http = httpx.Client(
            base_url=f"{url.rstrip('/')}{_PREFIX}",
            headers={"Authorization": f"Bearer {token.strip()}"},
            **options,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        response = self.http.request(method, path.removeprefix(_PREFIX), **options)
        return _checked(response)

    def get(self, path: str, reply: type[Schema], **query: Any) -> Schema:
        return reply.model_validate_json(self.request("GET", path, params=query).content)

    def post(self, path: str, reply: type[Schema], **body: Any) -> Schema:
        return reply.model_validate_json(self.request("POST", path, json=body).content)

    def compute(self, path: str, reply: type[Schema], **body: Any) -> Schema:
        """As `post`, for a reply that may take long."""
        return reply.model_validate_json(self.request("POST", path, json=body, timeout=self._patience).content)

    def upload(self, path: str, reply: type[Schema], file: Path | str, **form: Any) -> Schema:
        """A folder goes as a zip. Fields that are None are left out."""
        file = Path(file)
        with TemporaryDirectory() as scratch:
            if file.is_dir():
                file = Path(shutil.make_archive(f"{scratch}/{file.resolve().name}", "zip", file))
            with file.open("rb") as opened:
                given = {name: value for name, value in form.items() if value is not None}
                timeout = self._patience if file.stat().st_size > _LARGE_FILE_BYTES else self.http.timeout
                response = self.request("POST", path, files={"file": (file.name, opened)}, data=given, timeout=timeout)
        return reply.model_validate_json(response.content)

    def download(self, method: str, path: str, out: Path | str, **query: Any) -> Path:
        """To a file, or into a folder under a free name. A download that breaks leaves what was there."""
        out = Path(out)
        if not out.parent.is_dir():
            raise InvalidInput(f"There is no folder {out.parent} to write into.")
        with self.http.stream(method, path.removeprefix(_PREFIX), params=query, timeout=self._patience) as response:
            named = re.search(r'filename="(\w[\w.-]*)"', _checked(response).headers.get("content-disposition", ""))
            target = _free_name(out / (named[1] if named else "download")) if out.is_dir() else out
            with TemporaryDirectory(dir=target.parent) as scratch:
                with (partial := Path(scratch) / "partial").open("wb") as file:
                    file.writelines(response.iter_bytes())
                return partial.replace(target)

    def each(self, path: str, item: type[Schema], **query: Any) -> Iterator[Schema]:
        """Everything in a list, fetched a page at a time."""
        cursor: str | None = ""
        while cursor is not None:
            page = self.request("GET", path, params=query | {"cursor": cursor, "limit": 1000}).json()
            yield from map(item.model_validate, page["items"])
            cursor = page["next_cursor"]

    def wait(self, job_id: int, watch: Watch = lambda job: None) -> JobRead:
        start = time.monotonic()
        while True:
            job = self.get(f"/jobs/{job_id}", JobRead)
            watch(job)
            if job.status == JobStatus.SUCCEEDED:
                return job
            if job.status in (JobStatus.FAILED, JobStatus.CANCELLED):
                raise JobFailed(job.error or f"Job {job_id} was cancelled.")
            time.sleep(min(0.02 + (time.monotonic() - start) / 20, 1))  # never more than 5% late
