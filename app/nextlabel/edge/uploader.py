"""Sending a device's picks to the service, over a connection that comes and goes."""

import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import httpx

from nextlabel.client import ApiError, Client
from nextlabel.edge.spool import Spool
from nextlabel.errors import NotYet
from nextlabel.schemas.streams import StreamClosed, StreamFrameRead, StreamRead

T = TypeVar("T")


class Uploader:
    """Every request is safe to repeat, and the service says what it already has, so any run can resume."""

    def __init__(
        self, client: Client, project_id: int, name: str, *, strategy: str, scenario: str, patience: float = 300
    ) -> None:
        """`patience` is how many seconds one request is retried for."""
        self._client, self._patience = client, patience
        self._open = partial(
            client.post,
            f"/projects/{project_id}/streams",
            StreamRead,
            name=name,
            strategy=strategy,
            scenario=scenario,
            picked_on_device=True,
        )

    def send(self, spool: Spool) -> int:
        """Send the picks that the service lacks, and return their number. Call it as often as you like."""
        path = f"/streams/{self._retried(self._open).id}/frames"
        arrived = self._retried(
            lambda: {(each.frame, each.time, each.score) for each in self._client.each(path, StreamFrameRead)}
        )
        missing = [entry for entry in spool.entries() if entry[:3] not in arrived]
        for frame, seconds, score, file in missing:
            form = {"frame": str(frame), "time": repr(seconds), "score": repr(score)}
            self._retried(partial(self._client.upload, path, StreamFrameRead, file, **form))
        return len(missing)

    def finish(self, spool: Spool) -> StreamClosed:
        """Send the rest and close the stream, which gives a priced selection."""
        self.send(spool)
        return self._retried(partial(self._client.post, f"/streams/{self._retried(self._open).id}/close", StreamClosed))

    def _retried(self, request: Callable[[], T]) -> T:
        deadline, pause = time.monotonic() + self._patience, 0.25
        while True:
            try:
                return request()
            except (httpx.TransportError, ApiError) as error:
                if isinstance(error, ApiError) and error.status < 500:
                    raise
                if time.monotonic() + pause > deadline:
                    raise NotYet(
                        f"The service cannot be reached ({error}). The picks are safe on disk: try again to resume."
                    ) from error
            time.sleep(pause)
            pause = min(2 * pause, 10)
