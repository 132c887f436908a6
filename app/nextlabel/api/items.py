from functools import partial
from typing import Literal

from fastapi import Response

from nextlabel.api.routing import (
    BINARY,
    IdFilter,
    PageQuery,
    PathId,
    Service,
    for_annotators,
    for_reviewers,
    make_router,
)
from nextlabel.db.tables import Project
from nextlabel.formats.images import image_bytes
from nextlabel.formats.point_files import npy_bytes, pcd_bytes
from nextlabel.schemas.common import Page
from nextlabel.schemas.items import FrameRead, TileRead
from nextlabel.schemas.projects import Kind
from nextlabel.services import frames, tiles
from nextlabel.services.items import get_item, page_of_items
from nextlabel.services.projects import require_kind
from nextlabel.services.rows import get

router = make_router("items")


@router.get("/projects/{project_id}/tiles")
@for_reviewers
def list_tiles(project_id: PathId, paging: PageQuery, backend: Service, source_id: IdFilter = None) -> Page[TileRead]:
    with backend.read() as session:
        require_kind(project := get(session, Project, project_id), Kind.POINT_CLOUD, "tiles")
        return page_of_items(session, project, paging, partial(tiles.present_tiles, session), source_id)


@router.get("/tiles/{tile_id}")
@for_annotators
def read_tile(tile_id: PathId, backend: Service) -> TileRead:
    with backend.read() as session:
        return tiles.present_tiles(session, [get_item(session, tile_id, Kind.POINT_CLOUD)])[0]


@router.get("/tiles/{tile_id}/points", response_class=Response, responses={200: {"content": {BINARY: {}}}})
@for_annotators
def download_points(
    tile_id: PathId, backend: Service, format: Literal["pcd", "npy"] = "pcd", margin: bool = False
) -> Response:
    """Float32 x, y and z in metres from the tile's origin, and intensity. `margin` adds the surroundings."""
    with backend.read() as session:
        points = tiles.tile_points(session, get_item(session, tile_id, Kind.POINT_CLOUD), with_margin=margin)
    headers = {"Content-Disposition": f'attachment; filename="tile-{tile_id}.{format}"'}
    return Response(pcd_bytes(points) if format == "pcd" else npy_bytes(points), media_type=BINARY, headers=headers)


@router.get("/projects/{project_id}/frames")
@for_reviewers
def list_frames(project_id: PathId, paging: PageQuery, backend: Service, source_id: IdFilter = None) -> Page[FrameRead]:
    with backend.read() as session:
        require_kind(project := get(session, Project, project_id), Kind.IMAGE, "frames")
        return page_of_items(session, project, paging, partial(frames.present_frames, session), source_id)


@router.get("/frames/{frame_id}")
@for_reviewers
def read_frame(frame_id: PathId, backend: Service) -> FrameRead:
    with backend.read() as session:
        return frames.present_frames(session, [get_item(session, frame_id, Kind.IMAGE)])[0]


@router.get(
    "/frames/{frame_id}/image",
    response_class=Response,
    responses={200: {"content": {"image/png": {}, "image/jpeg": {}}}},
)
@for_annotators
def download_image(frame_id: PathId, backend: Service, format: Literal["png", "jpeg"] = "png") -> Response:
    """Upright and at full resolution. As PNG, it is exactly what the model was given before scaling."""
    with backend.read() as session:
        item = get_item(session, frame_id, Kind.IMAGE)
    [picture] = frames.pictures(backend, item.source, [item.ordinal])
    return Response(image_bytes(picture, format), media_type=f"image/{format}")
