"""Connecting to SQLite or PostgreSQL, from several processes that must lose nothing."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from nextlabel.errors import Conflict, InvalidInput
from nextlabel.settings import Settings


def open_engine(settings: Settings) -> Engine:
    try:
        url = make_url(
            settings.database_url or URL.create("sqlite", database=str(settings.prepared_dir() / "nextlabel.db"))
        )
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgres", "postgresql"):
        raise InvalidInput("NEXTLABEL_DATABASE_URL must be a postgresql:// or sqlite:/// URL.")
    options: dict[str, Any] = {"pool_size": 10, "pool_timeout": 60, "hide_parameters": True}
    if url.get_backend_name() != "sqlite":
        url = url.set(drivername="postgresql+psycopg")
        return create_engine(url, max_overflow=10, pool_pre_ping=True, connect_args={"connect_timeout": 5}, **options)
    if sqlite3.sqlite_version_info < (3, 35):  # the first with RETURNING
        raise Conflict(f"This Python has SQLite {sqlite3.sqlite_version}. Use one with 3.35 or later, or PostgreSQL.")
    # No limit, as a writer would wait for a connection while holding everyone's turn.
    engine = create_engine(url, max_overflow=-1, **options)
    event.listen(engine, "connect", _configure_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def for_reading(engine: Engine) -> Engine:
    """Each transaction sees one snapshot, as it always does in SQLite."""
    return engine if engine.dialect.name == "sqlite" else engine.execution_options(isolation_level="REPEATABLE READ")


def for_writing(engine: Engine) -> Engine:
    return engine.execution_options(writer=True)


@contextmanager
def turn_to_write(engine: Engine) -> Iterator[None]:
    """SQLite's own waiting is polling, which starves some writers when many want in. The kernel queues them."""
    if engine.dialect.name != "sqlite":
        yield
        return
    with Path(f"{engine.url.database}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # `_begin_sqlite` starts transactions instead
    for pragma in ("busy_timeout=60000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A reader that later writes fails at once if anyone wrote in between, so writers lock from the start.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writer") else "BEGIN")
