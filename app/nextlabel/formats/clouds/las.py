"""LAS, LAZ and COPC."""

from collections.abc import Iterator
from typing import Any

import laspy
import pyproj
from laspy.vlrs.known import GeoKeyDirectoryVlr, LasZipVlr

from nextlabel.formats.clouds.base import POINTS_PER_CHUNK, CloudFile, stacked
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.units import METRES, Units

_HORIZONTAL_UNIT_KEY, _VERTICAL_UNIT_KEY = 3076, 4099  # GeoTIFF
_UNIT_CODES = {9001: "metre", 9002: "foot", 9003: "us_survey_foot"}
_UNCHUNKED = b"\x01\x00"  # the compressor of LASzip 1, on which lazrs panics


class LasFile(CloudFile):
    kind, advice = "LAS or LAZ", "Export it again as LAS 1.2 or later."

    def _open(self) -> None:
        with self.path.open("rb") as file:
            header = laspy.LasHeader.read_from(file, read_evlrs=True)
        # Tools that empty a file often leave the old count in its header.
        self.count = int(header.point_count) * (self.path.stat().st_size != header.offset_to_point_data)
        self.declared = _units(header)
        is_old = any(isinstance(each, LasZipVlr) and each.record_data[:2] == _UNCHUNKED for each in header.vlrs)
        self._backend = laspy.LazBackend.Laszip if is_old else laspy.LazBackend.LazrsParallel

    def _read(self) -> Iterator[Floats]:
        if not self.count:
            return
        wanted = laspy.DecompressionSelection.base() | laspy.DecompressionSelection.Z
        wanted |= laspy.DecompressionSelection.INTENSITY
        with laspy.open(self.path, laz_backend=self._backend, decompression_selection=wanted) as reader:
            for chunk in reader.chunk_iterator(POINTS_PER_CHUNK):
                points = stacked([chunk.X, chunk.Y, chunk.Z, chunk.intensity])
                points[:, :3] *= chunk.scales
                points[:, :3] += chunk.offsets
                yield points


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
    axes = [_linear(axis) for axis in crs.axis_info] if crs else []
    keyed = [_UNIT_CODES.get(keys.get(key, 0)) for key in (_HORIZONTAL_UNIT_KEY, _VERTICAL_UNIT_KEY)]
    horizontal, vertical = (name and (name, METRES[name]) for name in keyed)
    vertical = vertical or (axes[2] if len(axes) > 2 else None)
    if crs and crs.is_geographic:
        horizontal = "degree", 1.0
    name, metres = horizontal or (axes[0] if crs and crs.is_projected else ("unknown", 1.0))
    z_name, z = vertical or (None, metres)
    return Units(name, metres, metres, z, metres, z_name, crs.to_2d().to_wkt() if crs else None)


def _linear(axis: Any) -> tuple[str, float]:
    metres = axis.unit_conversion_factor
    known = (name for name, length in METRES.items() if abs(length / metres - 1) < 1e-7)
    return next(known, axis.unit_name.lower().replace(" ", "_")), metres
