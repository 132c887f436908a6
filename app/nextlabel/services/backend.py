"""The database, storage and broker of one process, and transactions across them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from sqlalchemy.orm import Session

from nextlabel.broker import Broker
from nextlabel.db.engine import for_reading, for_writing, open_engine, turn_to_write
from nextlabel.settings import Settings
from nextlabel.storage import open_storage

logger = logging.getLogger(__name__)


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = open_engine(settings)
        self.storage = open_storage(settings)
        self.broker = Broker(settings)
        self._reader, self._writer = for_reading(self.engine), for_writing(self.engine)

    def read(self) -> Session:
        return Session(self._reader, info={"backend": self})

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Commits when the block succeeds, and only then sends jobs and deletes files."""
        waiting: list[Callable[[], None]] = []
        session = Session(self._writer, expire_on_commit=False, info={"backend": self, "waiting": waiting})
        with turn_to_write(self.engine), session, session.begin():
            yield session
        for action in waiting:
            try:
                action()
            except OSError:  # the change stands, and its caller must hear so
                logger.exception("A file could not be deleted.")


def backend_of(session: Session) -> Backend:
    backend: Backend = session.info["backend"]
    return backend


def send_after_commit(session: Session, job_id: int, queue: str) -> None:
    session.info["waiting"].append(partial(backend_of(session).broker.send, job_id, queue))


def delete_after_commit(session: Session, *keys: str | None) -> None:
    session.info["waiting"] += [partial(backend_of(session).storage.delete, key) for key in keys if key]
