"""A drive's labels."""

from collections.abc import Mapping

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Source
from nextlabel.errors import InvalidInput
from nextlabel.formats.labels.matching import image_name
from nextlabel.formats.labels.named import NamedClass
from nextlabel.formats.predictions import Predictions
from nextlabel.geometry.arrays import Ints
from nextlabel.services.backend import backend_of
from nextlabel.services.frames import drive_index


def store(session: Session, source: Source, labels: Mapping[int, int]) -> tuple[int, int]:
    """Returns how many were stored, and how many of those were new. A frame that was not sampled has no item."""
    length = drive_index(backend_of(session), source).length
    if max(labels) >= length:
        raise InvalidInput(f"'{source.name}' has frames 0 to {length - 1}, but the file labels frame {max(labels)}.")
    items = session.execute(select(Item.id, Item.frame, Item.class_index).where(Item.source_id == source.id))
    named = [
        (item_id, labels[frame], before) for item_id, frame, before in items if frame is not None and frame in labels
    ]
    if named:
        session.execute(update(Item), [{"id": item_id, "class_index": label} for item_id, label, _ in named])
    return len(named), sum(before is None for _, _, before in named)


def class_indices(session: Session, source: Source) -> Ints:
    """One for each frame, and -1 where there is no label."""
    query = select(Item.class_index).where(Item.source_id == source.id).order_by(Item.ordinal)
    return np.array([-1 if index is None else index for index in session.scalars(query)], np.intp)


def named_classes(session: Session, source: Source, outputs: Predictions | None) -> dict[int, NamedClass]:
    """Its labels, or else the predictions, by ordinal."""
    numbers, classes = drive_index(backend_of(session), source).numbers, source.project.classes
    if outputs is None:
        indices, scores = class_indices(session, source), [None] * len(numbers)
    else:
        indices = np.where(outputs.present, outputs["probabilities"].argmax(axis=1), -1)
        scores = outputs["probabilities"].max(axis=1).astype(float).round(4).tolist()
    return {
        row: NamedClass(
            classes[indices[row]], source.name, numbers[row], image_name(source.name, numbers[row]), scores[row]
        )
        for row in np.flatnonzero(indices >= 0).tolist()
    }
