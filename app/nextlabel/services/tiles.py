"""Tiles and their points."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item
from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.geometry.arrays import Floats
from nextlabel.schemas.items import TileRead
from nextlabel.services.backend import backend_of
from nextlabel.services.items import common_fields, items_path
from nextlabel.services.projects import tiling_of

_cached_cloud = lru_cache(maxsize=32)(TiledCloud)  # what is under a key never changes


def present_tiles(session: Session, items: Sequence[Item]) -> list[TileRead]:
    tilings = [tiling_of(item.source.project) for item in items[:1]] * len(items)
    return [
        TileRead(
            **fields,
            origin=origin_of(item).tolist(),
            size=tiling.size,
            margin=tiling.margin,
            points_url=f"/api/v1/tiles/{item.id}/points",
        )
        for item, fields, tiling in zip(items, common_fields(session, items), tilings, strict=True)
    ]


def origin_of(item: Item) -> Floats:
    return np.array([item.x, item.y, item.z])


def tile_points(session: Session, item: Item, *, with_margin: bool) -> Floats:
    cloud = _cached_cloud(items_path(backend_of(session), item.source))
    [points] = cloud.read([item.ordinal], cloud.tiling.margin if with_margin else 0)
    return points
