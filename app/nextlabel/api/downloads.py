"""Files that are made as they are sent."""

from collections.abc import Callable, Iterator
from typing import Any

from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session

from nextlabel.services.backend import Backend
from nextlabel.services.exports import Export

DOWNLOAD: dict[int | str, dict[str, Any]] = {200: {"content": {"*/*": {}}}}


def download(backend: Backend, make: Callable[[Session], Export], **headers: str) -> StreamingResponse:
    """`make` runs before the reply starts, so that it can still refuse."""

    def pieces() -> Iterator[Any]:
        with backend.read() as session:
            yield (export := make(session))
            yield from export.content

    stream = pieces()
    export: Export = next(stream)
    headers["Content-Disposition"] = f'attachment; filename="{export.filename}"'
    return StreamingResponse(stream, media_type=export.media_type, headers=headers)
