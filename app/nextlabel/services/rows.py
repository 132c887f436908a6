"""Finding rows: by id, or a page at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Base, Project
from nextlabel.errors import NotFound
from nextlabel.schemas.common import Page

Row = TypeVar("Row", bound=Base)
T = TypeVar("T")
_PARAMETERS_PER_QUERY = 10_000  # SQLite allows 32,766


@dataclass(frozen=True)
class Paging:
    after: int = 0
    limit: int = 100


def get(session: Session, table: type[Row], row_id: int, *, lock: bool = False) -> Row:
    row = session.get(table, row_id, with_for_update={"of": table} if lock else None, populate_existing=lock)
    if row is None:
        raise NotFound(f"{table.__name__} {row_id} does not exist.")
    return row


def page(
    session: Session, table: type[Row], paging: Paging, present: Callable[[Sequence[Row]], list[T]], **equal: Any
) -> Page[T]:
    """Rows in id order, filtered on each value that is not None. A page costs the same wherever it is."""
    query = select(table).filter_by(**{name: value for name, value in equal.items() if value is not None})
    rows = session.scalars(query.where(table.id > paging.after).order_by(table.id).limit(paging.limit + 1)).all()
    more = len(rows) > paging.limit
    return Page(items=present(rows[: paging.limit]), next_cursor=str(rows[-2].id) if more else None)


def project_page(
    session: Session,
    table: type[Row],
    project_id: int,
    paging: Paging,
    present: Callable[[Sequence[Row]], list[T]],
    **equal: Any,
) -> Page[T]:
    get(session, Project, project_id)
    return page(session, table, paging, present, project_id=project_id, **equal)


def batches(values: Iterable[T]) -> Iterator[list[T]]:
    """Pieces that are small enough for an IN clause."""
    remaining = iter(values)
    return iter(lambda: list(islice(remaining, _PARAMETERS_PER_QUERY)), [])
