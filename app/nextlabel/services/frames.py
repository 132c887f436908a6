"""Frames and their pictures."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from PIL import Image
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Source
from nextlabel.formats.drive import DriveIndex, open_footage
from nextlabel.schemas.items import FrameRead
from nextlabel.services.backend import Backend, backend_of
from nextlabel.services.items import common_fields, items_path

# What is under a key never changes.
_cached_index = lru_cache(maxsize=256)(DriveIndex.load)
_cached_footage = lru_cache(maxsize=16)(open_footage)


def present_frames(session: Session, items: Sequence[Item]) -> list[FrameRead]:
    return [
        FrameRead(
            **fields,
            frame=item.frame,
            time=item.time,
            size=drive_index(backend_of(session), item.source).size_of(item.ordinal),
            label=None if item.class_index is None else item.source.project.classes[item.class_index],
            image_url=f"/api/v1/frames/{item.id}/image",
        )
        for item, fields in zip(items, common_fields(session, items), strict=True)
    ]


def frame_rows(index: DriveIndex) -> Iterator[dict[str, Any]]:
    return ({"frame": number, "time": time} for number, time in zip(index.numbers, index.times, strict=True))


def drive_index(backend: Backend, source: Source) -> DriveIndex:
    return _cached_index(items_path(backend, source))


def pictures(backend: Backend, source: Source, ordinals: Sequence[int] | None = None) -> Iterator[Image.Image]:
    """All of a drive's frames, or some. Scoring and annotators both get them here."""
    footage = _cached_footage(backend.storage.path(source.file_key or ""), source.filename)
    return drive_index(backend, source).pictures(footage, ordinals)
