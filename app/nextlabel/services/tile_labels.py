"""A cloud's labels, to and from `boxes.csv`."""

from collections.abc import Iterator

from sqlalchemy.orm import Session

from nextlabel.db.tables import Source
from nextlabel.formats import boxes_csv
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.units import Units
from nextlabel.services.objects import load_objects, merge_objects

FILENAME, COLUMNS = "boxes.csv", boxes_csv.COLUMNS
read = boxes_csv.read_boxes


def store(session: Session, source: Source, objects: Objects) -> int:
    """Returns how many were new."""
    return merge_objects(session, source.id, objects.with_boxes(objects.boxes * _units(source).box_scale))[1]


def rows(session: Session, source: Source) -> Iterator[list[object]]:
    objects, _ = load_objects(session, source.id)
    return boxes_csv.box_rows(source.name, objects, source.project.classes, _units(source))


def _units(source: Source) -> Units:
    return Units(**source.units or {})
