from functools import partial
from typing import Literal

from fastapi import Response

from nextlabel.api.routing import IdFilter, PageQuery, PathId, Service, make_router
from nextlabel.db.tables import Item
from nextlabel.formats.point_files import npy_bytes, pcd_bytes
from nextlabel.schemas.common import Page
from nextlabel.schemas.items import TileRead
from nextlabel.services import items
from nextlabel.services.rows import get, project_page

router = make_router("items")
_BINARY = "application/octet-stream"


@router.get("/projects/{project_id}/tiles")
def list_tiles(
    project_id: PathId, paging: PageQuery, backend: Service, source_id: IdFilter = None
) -> Page[TileRead]:
    with backend.read() as session:
        present = partial(items.present_tiles, session)
        return project_page(session, Item, project_id, paging, present, source_id=source_id)


@router.get("/tiles/{tile_id}")
def read_tile(tile_id: PathId, backend: Service) -> TileRead:
    with backend.read() as session:
        return items.present_tiles(session, [get(session, Item, tile_id)])[0]


@router.get("/tiles/{tile_id}/points", response_class=Response, responses={200: {"content": {_BINARY: {}}}})
def download_points(
    tile_id: PathId, backend: Service, format: Literal["pcd", "npy"] = "pcd", margin: bool = False
) -> Response:
    """Float32 x, y and z in metres from the tile's origin, and intensity. `margin` adds the surroundings."""
    with backend.read() as session:
        points = items.tile_points(session, get(session, Item, tile_id), with_margin=margin)
    headers = {"Content-Disposition": f'attachment; filename="tile-{tile_id}.{format}"'}
    return Response(
        pcd_bytes(points) if format == "pcd" else npy_bytes(points), media_type=_BINARY, headers=headers
    )
