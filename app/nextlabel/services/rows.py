"""Finding rows: by id, or a page at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Base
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
    # The weaker lock lets other transactions go on inserting rows that refer to this one.
    row = session.get(
        table, row_id, with_for_update={"of": table, "key_share": True} if lock else None, populate_existing=lock
    )
    if row is None:
        raise NotFound(f"{table.__name__} {row_id} does not exist.")
    return row


def page(
    session: Session,
    table: type[Row],
    paging: Paging,
    present: Callable[[Sequence[Row]], list[T]],
    *conditions: ColumnElement[bool],
    **equal: Any,
) -> Page[T]:
    """Rows in id order, filtered on each value that is not None. A page costs the same wherever it is."""
    query = select(table).filter_by(**{name: value for name, value in equal.items() if value is not None})
    rows = session.scalars(
        query.where(table.id > paging.after, *conditions).order_by(table.id).limit(paging.limit + 1)
    ).all()
    more = len(rows) > paging.limit
    return Page(items=present(rows[: paging.limit]), next_cursor=str(rows[-2].id) if more else None)


def batches(values: Iterable[T]) -> Iterator[list[T]]:
    """Pieces that are small enough for an IN clause."""
    remaining = iter(values)
    return iter(lambda: list(islice(remaining, _PARAMETERS_PER_QUERY)), [])
