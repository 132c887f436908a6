"""The database, storage and broker of one process, and transactions across them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from sqlalchemy.orm import Session

from nextlabel.broker import Broker
from nextlabel.db.engine import open_engine
from nextlabel.settings import Settings
from nextlabel.storage import Storage


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = open_engine(settings)
        self.storage = Storage(settings)
        self.broker = Broker(settings)
        self._writer = self.engine.execution_options(writer=True)

    def read(self) -> Session:
        return Session(self.engine, info={"backend": self})

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Commits when the block succeeds, and only then sends jobs and deletes files."""
        waiting: list[Callable[[], None]] = []
        session = Session(self._writer, expire_on_commit=False, info={"backend": self, "waiting": waiting})
        with session, session.begin():
            yield session
        for action in waiting:
            action()


def backend_of(session: Session) -> Backend:
    backend: Backend = session.info["backend"]
    return backend


def send_after_commit(session: Session, job_id: int, queue: str) -> None:
    session.info["waiting"].append(partial(backend_of(session).broker.send, job_id, queue))


def delete_after_commit(session: Session, *keys: str | None) -> None:
    session.info["waiting"] += [partial(backend_of(session).storage.delete, key) for key in keys if key]
