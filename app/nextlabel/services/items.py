"""Tiles: their state and their points."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Source, Task
from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.tiling import Tiling
from nextlabel.schemas.items import ItemState, TileRead
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services.backend import backend_of


def states(session: Session, items: Sequence[Item]) -> list[ItemState]:
    held = select(Task.item_id, Task.status).where(
        Task.item_id.in_([item.id for item in items]), Task.holds_item
    )
    statuses = dict(session.execute(held).all())
    return [
        ItemState.LABELLED
        if item.source.fully_labelled or statuses.get(item.id) == TaskStatus.SUBMITTED
        else (ItemState.IN_ROUND if item.id in statuses else ItemState.UNLABELLED)
        for item in items
    ]


def present_tiles(session: Session, items: Sequence[Item]) -> list[TileRead]:
    return [
        TileRead(
            id=item.id,
            source_id=item.source_id,
            source_name=item.source.name,
            split=item.source.split,
            state=state,
            origin=(item.x, item.y, item.z),
            size=tiling_of(item).size,
            margin=tiling_of(item).margin,
            points_url=f"/api/v1/tiles/{item.id}/points",
        )
        for item, state in zip(items, states(session, items), strict=True)
    ]


def tiling_of(item: Item) -> Tiling:
    return Tiling(**item.source.project.tiling)


def origin_of(item: Item) -> Floats:
    return np.array([item.x, item.y, item.z])


def tile_points(session: Session, item: Item, *, with_margin: bool) -> Floats:
    cloud = _cached_cloud(items_path(session, item.source))
    [points] = cloud.read([item.ordinal], cloud.tiling.margin if with_margin else 0)
    return points


def items_path(session: Session, source: Source) -> Path:
    assert source.items_key is not None
    return backend_of(session).storage.path(source.items_key)


_cached_cloud = lru_cache(maxsize=32)(TiledCloud)  # what is under a key never changes
