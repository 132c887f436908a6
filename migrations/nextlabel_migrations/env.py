"""Alembic runs this for every command."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import Connection

from nextlabel.db.engine import for_writing, open_engine
from nextlabel.db.tables import Base, UtcDateTime
from nextlabel.settings import Settings


def _render(kind: str, value: Any, _context: Any) -> str | Literal[False]:
    """Migrations must not import the tables, which change."""
    return "sa.DateTime()" if kind == "type" and isinstance(value, UtcDateTime) else False


def _run(connection: Connection) -> None:
    context.configure(connection, target_metadata=Base.metadata, render_as_batch=True, render_item=_render)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    _run(given)
else:
    with for_writing(open_engine(Settings())).begin() as opened:
        _run(opened)
