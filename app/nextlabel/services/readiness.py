"""Whether what the service depends on answers."""

import logging
from collections.abc import Callable

from sqlalchemy import select

from nextlabel.db.tables import User
from nextlabel.services.backend import Backend

logger = logging.getLogger(__name__)


def readiness(backend: Backend) -> dict[str, bool]:
    def database() -> None:
        with backend.read() as session:
            session.scalar(select(User.id).limit(1))

    checks = {"database": database, "broker": backend.broker.check, "storage": backend.storage.check}
    return {name: _passes(name, check) for name, check in checks.items()}


def _passes(name: str, check: Callable[[], None]) -> bool:
    try:
        check()
    except Exception as error:  # each client has errors of its own
        logger.warning("The %s is not ready: %s", name, type(error).__name__)
        return False
    return True
