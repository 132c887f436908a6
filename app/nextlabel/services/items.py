"""What tiles and frames have in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Source, Task
from nextlabel.errors import NotFound
from nextlabel.schemas.items import ItemState
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services.backend import Backend


def get_item(session: Session, item_id: int, kind: Kind) -> Item:
    item = session.get(Item, item_id)
    if item is None or item.source.project.kind != kind:
        raise NotFound(f"{'Frame' if kind == Kind.IMAGE else 'Tile'} {item_id} does not exist.")
    return item


def common_fields(session: Session, items: Sequence[Item]) -> list[dict[str, Any]]:
    """The fields of `ItemRead`."""
    held = select(Task.item_id, Task.status).where(Task.item_id.in_([item.id for item in items]), Task.holds_item)
    statuses = dict(session.execute(held).all())
    return [
        {
            "id": item.id,
            "source_id": item.source_id,
            "source_name": item.source.name,
            "split": item.source.split,
            "state": _state(item, statuses.get(item.id)),
        }
        for item in items
    ]


def _state(item: Item, task: TaskStatus | None) -> ItemState:
    if item.source.fully_labelled or item.class_index is not None or task == TaskStatus.SUBMITTED:
        return ItemState.LABELLED
    return ItemState.IN_ROUND if task else ItemState.UNLABELLED


def items_path(backend: Backend, source: Source) -> Path:
    assert source.items_key is not None
    return backend.storage.path(source.items_key)
