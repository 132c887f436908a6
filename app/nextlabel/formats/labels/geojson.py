"""Footprints for GIS: longitude and latitude where the cloud names its coordinate system, or else its own numbers."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyproj

from nextlabel.formats.labels.named import NamedBox
from nextlabel.geometry.boxes import BOX_FIELDS, corners
from nextlabel.geometry.units import Units


@lru_cache
def _to_degrees(crs: str) -> tuple[pyproj.Transformer, float] | None:
    """Also the metres in that system's own unit, which may not be the file's."""
    try:
        system = pyproj.CRS(crs)
        if system.is_projected:
            return pyproj.Transformer.from_crs(system, 4326, always_xy=True), system.axis_info[0].unit_conversion_factor
    except pyproj.exceptions.ProjError:
        pass
    return None


def _features(cloud: str, boxes: Sequence[NamedBox], units: Units) -> Iterator[str]:
    metres = corners(np.array([each.box for each in boxes]) * units.box_scale)[:, [0, 1, 2, 3, 0]]
    rings = metres / [units.x, units.y]
    if units.crs and (found := _to_degrees(units.crs)):
        degrees = np.stack(found[0].transform(*(metres / found[1]).transpose(2, 0, 1)), axis=2)
        rings = degrees if np.isfinite(degrees).all() else rings
    for each, ring in zip(boxes, rings.round(9).tolist(), strict=True):
        facts = {"cloud": cloud, "label": each.label, **dict(zip(BOX_FIELDS, each.box, strict=True))}
        marks = {"ignore": each.ignore} if each.score is None else {"score": each.score, "predicted": True}
        shape = {"type": "Polygon", "coordinates": [ring]}
        yield json.dumps({"type": "Feature", "geometry": shape, "properties": facts | marks})


def geojson_text(clouds: Iterable[tuple[str, Sequence[NamedBox], Units]]) -> Iterator[str]:
    yield '{"type": "FeatureCollection", "features": [\n'
    for number, (cloud, boxes, units) in enumerate(each for each in clouds if each[1]):
        yield ",\n" * bool(number) + ",\n".join(_features(cloud, boxes, units))
    yield "\n]}\n"
