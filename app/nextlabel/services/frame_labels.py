"""A drive's labels, to and from `labels.csv`."""

from collections.abc import Iterator, Mapping

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Source
from nextlabel.errors import InvalidInput
from nextlabel.formats import labels_csv
from nextlabel.geometry.arrays import Ints
from nextlabel.services.backend import backend_of
from nextlabel.services.frames import drive_index

FILENAME, COLUMNS = "labels.csv", labels_csv.COLUMNS
read = labels_csv.read_labels


def store(session: Session, source: Source, labels: Mapping[int, int]) -> int:
    """Returns how many were new. Labels of frames that the sample rate passed over have no item to go to."""
    length = drive_index(backend_of(session), source).length
    if max(labels) >= length:
        raise InvalidInput(f"'{source.name}' has frames 0 to {length - 1}, but the file labels frame {max(labels)}.")
    items = session.execute(select(Item.id, Item.frame, Item.class_index).where(Item.source_id == source.id))
    named = [
        (item_id, labels[frame], before) for item_id, frame, before in items if frame is not None and frame in labels
    ]
    if named:
        session.execute(update(Item), [{"id": item_id, "class_index": label} for item_id, label, _ in named])
    return sum(before is None for _, _, before in named)


def class_indices(session: Session, source: Source) -> Ints:
    """One for each frame, and -1 where there is no label."""
    query = select(Item.class_index).where(Item.source_id == source.id).order_by(Item.ordinal)
    return np.array([-1 if index is None else index for index in session.scalars(query)], np.intp)


def rows(session: Session, source: Source) -> Iterator[list[object]]:
    query = select(Item.frame, Item.class_index).where(Item.source_id == source.id).order_by(Item.ordinal)
    classes = source.project.classes
    return ([source.name, frame, classes[index]] for frame, index in session.execute(query) if index is not None)
