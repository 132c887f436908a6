"""Files that are made as they are sent."""

import threading
from collections.abc import Callable, Generator
from typing import Any

from fastapi import HTTPException
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from nextlabel.services.backend import Backend
from nextlabel.services.exports import Export

DOWNLOAD: dict[int | str, dict[str, Any]] = {200: {"content": {"*/*": {}}}}
_AT_ONCE = 10  # each keeps a database connection, and annotators need the other half
_places = threading.BoundedSemaphore(_AT_ONCE)


class _Download(StreamingResponse):
    """Starlette leaves the body open when a client hangs up, and with it a transaction."""

    def __init__(self, pieces: Generator[Any, None, None], media_type: str, headers: dict[str, str]) -> None:
        super().__init__(pieces, media_type=media_type, headers=headers)
        self._pieces = pieces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await run_in_threadpool(self._pieces.close)


def download(backend: Backend, make: Callable[[Session], Export], **headers: str) -> StreamingResponse:
    """`make` runs before the reply starts, so that it can still refuse."""

    def pieces() -> Generator[Any, None, None]:
        if not _places.acquire(timeout=2):
            raise HTTPException(503, f"{_AT_ONCE} downloads are under way, which is the limit.", {"Retry-After": "5"})
        try:
            with backend.read() as session:
                yield (export := make(session))
                yield from export.content
        finally:
            _places.release()

    stream = pieces()
    export: Export = next(stream)
    headers["Content-Disposition"] = f'attachment; filename="{export.filename}"'
    return _Download(stream, export.media_type, headers)
