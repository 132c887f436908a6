"""A page of items as one zip, for a team that trains its own model."""

from collections.abc import Iterator, Sequence
from itertools import compress, groupby

from sqlalchemy import exists
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Project, Source, Task
from nextlabel.formats.archives import Member, zip_stream
from nextlabel.formats.images import image_bytes
from nextlabel.formats.point_files import npy_bytes
from nextlabel.schemas.bulk import BulkItem
from nextlabel.schemas.common import Page
from nextlabel.schemas.items import FrameRead, ItemState, TileRead
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Split
from nextlabel.schemas.tasks import Answer, Rectangle, TaskStatus
from nextlabel.services import frames, tile_tasks, tiles
from nextlabel.services.backend import backend_of
from nextlabel.services.exports import Export
from nextlabel.services.holdout import Holdout
from nextlabel.services.pool import PoolRows
from nextlabel.services.rows import Paging, page
from nextlabel.services.sources import ready_sources


def bulk_items(session: Session, project: Project, paging: Paging, *, labelled_only: bool, with_data: bool) -> Export:
    answered = exists().where(Task.item_id == Item.id, Task.holds_item, Task.status == TaskStatus.SUBMITTED)
    labelled = answered | (Item.class_index >= 0) | Item.source.has(Source.fully_labelled)
    found = page(session, Item, paging, list, *([labelled] if labelled_only else []), project_id=project.id)
    items: list[Item] = found.items
    is_cloud, guarded = project.kind == Kind.POINT_CLOUD, _guarded_ids(session, project, items)
    described: Sequence[TileRead | FrameRead] = (tiles.present_tiles if is_cloud else frames.present_frames)(
        session, items
    )
    listed = [
        BulkItem(
            item=read.model_copy(update={"label": None}) if item.id in guarded else read,
            file=f"{item.id}.{'npy' if is_cloud else 'jpg'}",
            answer=_answer(session, project, item)
            if read.state == ItemState.LABELLED and item.id not in guarded
            else None,
            held_out=item.id in guarded,
        )
        for item, read in zip(items, described, strict=True)
    ]

    def members() -> Iterator[Member]:
        yield "items.json", Page(items=listed, next_cursor=found.next_cursor).model_dump_json()
        if with_data:
            yield from zip((each.file for each in listed), _data(session, items, is_cloud), strict=True)

    return Export("items.zip", zip_stream(members()))


def _guarded_ids(session: Session, project: Project, items: Sequence[Item]) -> set[int]:
    pool = PoolRows(session, project.id, ready_sources(session, project.id, Split.POOL))
    in_pool = [item for item in items if item.source.split == Split.POOL and item.source.ready]
    guarded = Holdout(session, project, pool).guarded_among(pool.rows_of((i.source_id, i.ordinal) for i in in_pool))
    return {item.id for item in compress(in_pool, guarded)}


def _answer(session: Session, project: Project, item: Item) -> Answer:
    if project.kind == Kind.POINT_CLOUD:
        return Answer.model_construct(boxes=tile_tasks.objects_of(session, item))
    if item.class_index is not None:
        return Answer(label=project.classes[item.class_index])
    rows = item.rectangles or []
    return Answer(
        rectangles=[Rectangle(label=project.classes[c], x=x, y=y, width=w, height=h) for c, x, y, w, h in rows]
    )


def _data(session: Session, items: Sequence[Item], is_cloud: bool) -> Iterator[bytes]:
    if is_cloud:
        yield from (npy_bytes(tiles.tile_points(session, item, with_margin=False)) for item in items)
        return
    for source, its_items in groupby(items, lambda item: item.source):
        pictures = frames.pictures(backend_of(session), source, [item.ordinal for item in its_items])
        yield from (image_bytes(picture, "jpeg") for picture in pictures)
