"""Alembic migrations."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, Engine

from nextlabel.db.engine import for_writing
from nextlabel.errors import Conflict

_LOCK = 0x6E6578746C  # any number that is ours


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: Connection, revision: str) -> None:
    try:
        command.upgrade(alembic_config(connection), revision)
    except CommandError as error:
        raise Conflict(f"The data is from a later release of nextlabel ({error}).") from error


def migrate(engine: Engine, revision: str = "head") -> None:
    """In one transaction, which other processes that are starting wait for."""
    with for_writing(engine).connect() as connection:
        if engine.dialect.name == "sqlite":
            # SQLite alters a table by dropping and rebuilding it, which would cascade to its children.
            connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
            connection.detach()
        with connection.begin():
            if engine.dialect.name == "postgresql":
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK})")
            upgrade(connection, revision)
