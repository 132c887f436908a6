"""A drive's rectangles, for COCO."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Source
from nextlabel.formats.labels.coco import CocoImage
from nextlabel.formats.predictions import Predictions
from nextlabel.services.backend import backend_of
from nextlabel.services.frames import drive_index


def coco_images(session: Session, source: Source, outputs: Predictions | None) -> Iterator[CocoImage]:
    """The labelled frames, or else the predicted ones, under the names that the bulk download gives them."""
    index = drive_index(backend_of(session), source)
    query = select(Item.id, Item.ordinal, Item.rectangles).where(Item.source_id == source.id).order_by(Item.ordinal)
    for item_id, ordinal, rectangles in session.execute(query):
        if outputs and outputs.present[ordinal]:
            found = outputs.detections_in(ordinal)
            rectangles = np.column_stack([found.classes, found.boxes, found.scores]).round(4).tolist()
        elif outputs or rectangles is None:
            continue
        yield CocoImage(item_id, f"{item_id}.jpg", index.size_of(ordinal), rectangles)
