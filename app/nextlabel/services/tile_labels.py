"""A cloud's objects, to and from its own units."""

import numpy as np
from sqlalchemy.orm import Session

from nextlabel.db.tables import Source
from nextlabel.formats.labels.named import NamedBox, to_named
from nextlabel.formats.predictions import Predictions
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.units import Units
from nextlabel.services.objects import load_objects, merge_objects


def units_of(source: Source) -> Units:
    return Units(**source.units or {})


def store(session: Session, source: Source, objects: Objects) -> tuple[int, int]:
    """Returns how many were stored, and how many of those were new."""
    _, new = merge_objects(session, source.id, objects.with_boxes(objects.boxes * units_of(source).box_scale))
    return len(objects), new


def named_boxes(session: Session, source: Source, outputs: Predictions | None) -> dict[str, list[NamedBox]]:
    """Its labels, or else the predictions. In a survey, each goes to the sheet that is nearest its centre."""
    found = outputs.detections() if outputs else None
    objects = load_objects(session, source.id) if found is None else found.as_objects()
    named = to_named(
        objects, source.project.classes, units_of(source), None if found is None else found.scores.tolist()
    )
    if not source.sheets:
        return {source.name: named}
    nearest, homes, centres = np.full(len(named), np.inf), np.zeros(len(named), np.intp), objects.boxes[:, :2]
    for number, sheet in enumerate(source.sheets):
        gaps = np.linalg.norm(centres - centres.clip(*sheet.bounds), axis=1)
        homes[gaps < nearest] = number
        nearest = np.minimum(nearest, gaps)
    return {sheet.name: [named[row] for row in np.flatnonzero(homes == n)] for n, sheet in enumerate(source.sheets)}
