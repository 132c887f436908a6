"""LAS and LAZ, read in chunks."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import pyproj
from laspy.vlrs.known import GeoKeyDirectoryVlr

from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.units import Units

SUFFIXES = (".las", ".laz")
MAX_POINTS = 2_000_000_000
_POINTS_PER_CHUNK = 1_000_000
_HORIZONTAL_UNIT_KEY, _VERTICAL_UNIT_KEY = 3076, 4099  # GeoTIFF
_LINEAR_UNITS = {9001: ("metre", 1.0), 9002: ("foot", 0.3048), 9003: ("us_survey_foot", 1200 / 3937)}


class LasFile:
    """`count` and `units` come from the header; `name` is what messages call the file."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self._path = path
        self.name = name or path.name
        with self._reading() as reader:
            self.count = int(reader.header.point_count)
            self.units = _units(reader.header)
        if self.count > MAX_POINTS:
            raise TooLarge(f"{self.name} has {self.count:,} points and the limit is {MAX_POINTS:,}. Split it.")

    def chunks(self, size: int = _POINTS_PER_CHUNK) -> Iterator[Floats]:
        """(n, 4) float64 rows of x, y, z in metres, and intensity."""
        read = 0
        with self._reading() as reader:
            for chunk in reader.chunk_iterator(size):
                points = np.empty((4, len(chunk)))
                points[:] = chunk.x, chunk.y, chunk.z, chunk.intensity
                points[:3] *= self.units.box_scale[:3, None]
                read += len(chunk)
                yield points.T
        if read != self.count:
            raise InvalidInput(f"{self.name} is truncated: it holds {read:,} of {self.count:,} points.")

    @contextmanager
    def _reading(self) -> Iterator[Any]:
        with self._path.open("rb") as file:
            try:
                yield laspy.open(file, closefd=False)
            except (KeyboardInterrupt, SystemExit, GeneratorExit, MemoryError):
                raise
            except BaseException as error:  # a panic in lazrs is not an Exception
                raise InvalidInput(
                    f"{self.name} is truncated, damaged or not a readable LAS or LAZ file ({error}). "
                    "Export it again as LAS 1.2 or later."
                ) from error


def _units(header: Any) -> Units:
    """GeoTIFF unit keys win over the coordinate system's own unit, which writers often leave wrong."""
    keys = {
        key.id: key.value_offset
        for record in header.vlrs
        if isinstance(record, GeoKeyDirectoryVlr)
        for key in record.geo_keys
    }
    try:
        crs = header.parse_crs()
    except pyproj.exceptions.CRSError:
        crs = None
    axes = crs.axis_info if crs else []
    horizontal = _LINEAR_UNITS.get(keys.get(_HORIZONTAL_UNIT_KEY, 0))
    vertical = _LINEAR_UNITS.get(keys.get(_VERTICAL_UNIT_KEY, 0))
    z = vertical[1] if vertical else axes[2].unit_conversion_factor if len(axes) > 2 else None
    latitude = (header.mins[1] + header.maxs[1]) / 2
    if crs and crs.is_geographic and abs(latitude) < 90:
        geod, sine = crs.get_geod(), math.sin(math.radians(latitude))
        normal_radius = geod.a / math.sqrt(1 - geod.es * sine**2)
        east = math.radians(normal_radius * math.sqrt(1 - sine**2))
        north = math.radians(normal_radius**3 * (1 - geod.es) / geod.a**2)
        return Units("degree", east, north, z or 1.0)
    if horizontal is None and crs and crs.is_projected:
        horizontal = axes[0].unit_name.lower().replace(" ", "_"), axes[0].unit_conversion_factor
    name, metres = horizontal or ("unknown", 1.0)
    return Units(name, metres, metres, z or metres, metres)
