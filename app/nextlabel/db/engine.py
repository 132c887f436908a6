"""Connecting, with SQLite set up for several processes that must lose nothing."""

from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event

from nextlabel.settings import Settings


def open_engine(settings: Settings) -> Engine:
    """Writers use `engine.execution_options(writer=True)`."""
    url = settings.database_url or URL.create("sqlite", database=str(settings.prepared_dir() / "nextlabel.db"))
    engine = create_engine(url, pool_size=10, max_overflow=40)
    if engine.dialect.name == "sqlite":
        event.listen(engine, "connect", _configure_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
    return engine


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # `_begin_sqlite` starts transactions instead
    for pragma in ("busy_timeout=60000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A reader that later writes fails at once if anyone wrote in between, so writers lock from the start.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writer") else "BEGIN")
