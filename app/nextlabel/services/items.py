"""What tiles and frames have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Project, Source, Task
from nextlabel.errors import NotFound
from nextlabel.schemas.common import Page, T
from nextlabel.schemas.items import ItemState
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services.backend import Backend
from nextlabel.services.rows import Paging, page

_IS_LABELLED = Source.fully_labelled | Item.class_index.is_not(None) | (Task.status == TaskStatus.SUBMITTED)
_STATES = (
    select(Item.id, _IS_LABELLED, Task.id)
    .join_from(Item, Source)
    .outerjoin(Task, (Task.item_id == Item.id) & Task.holds_item)
    .where(Item.id.in_(bindparam("ids", expanding=True)))
)


def get_item(session: Session, item_id: int, kind: Kind) -> Item:
    item = session.get(Item, item_id)
    if item is None or item.source.project.kind != kind:
        raise NotFound(f"{'Frame' if kind == Kind.IMAGE else 'Tile'} {item_id} does not exist.")
    return item


def common_fields(session: Session, items: Sequence[Item]) -> list[dict[str, Any]]:
    """The fields of `ItemRead`."""
    states = item_states(session, [item.id for item in items])
    return [
        {
            "id": item.id,
            "source_id": item.source_id,
            "source_name": item.source.name,
            "split": item.source.split,
            "state": states[item.id],
        }
        for item in items
    ]


def item_states(session: Session, item_ids: Sequence[int]) -> dict[int, ItemState]:
    return {
        item_id: ItemState.LABELLED if is_labelled else ItemState.IN_ROUND if task_id else ItemState.UNLABELLED
        for item_id, is_labelled, task_id in session.execute(_STATES, {"ids": item_ids})
    }


def id_range(session: Session, source_id: int) -> tuple[int, int]:
    """Of a source's items, among which others' may lie. Ids rise with the ordinal."""
    ids = select(Item.id).filter_by(source_id=source_id).limit(1)
    first, last = (session.scalar(ids.order_by(order)) or 0 for order in (Item.ordinal.asc(), Item.ordinal.desc()))
    return first, last


def only_of(source_id: int) -> ColumnElement[bool]:
    """For use within `id_range`. Adding 0 keeps the database from going through the whole source instead."""
    return Item.source_id + 0 == source_id


def page_of_items(
    session: Session,
    project: Project,
    paging: Paging,
    present: Callable[[Sequence[Item]], list[T]],
    source_id: int | None = None,
) -> Page[T]:
    if source_id is None:
        return page(session, Item, paging, present, project_id=project.id)
    first, last = id_range(session, source_id)
    from_first = Paging(max(paging.after, first - 1), paging.limit)
    return page(session, Item, from_first, present, Item.id <= last, only_of(source_id), project_id=project.id)


def items_path(backend: Backend, source: Source) -> Path:
    assert source.items_key is not None
    return backend.storage.path(source.items_key)
