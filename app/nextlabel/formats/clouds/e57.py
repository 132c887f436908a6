"""E57. Its scans are merged, each in its pose, without their invalid points."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pye57
from pye57.utils import convert_spherical_to_cartesian

from nextlabel.formats.clouds.base import POINTS_PER_CHUNK, CloudFile, stacked
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.scans import Scan, pose_matrix
from nextlabel.geometry.units import Units

_AXES = {"cartesian": ("X", "Y", "Z"), "spherical": ("Range", "Azimuth", "Elevation")}


class E57File(CloudFile):
    kind, declared = "E57", Units("metre")

    def _open(self) -> None:
        with pye57.E57(str(self.path)) as file:
            self.count = sum(file.get_header(scan).point_count for scan in range(file.scan_count))

    def _read(self) -> Iterator[Floats]:
        with pye57.E57(str(self.path)) as file:
            for header in map(file.get_header, range(file.scan_count)):
                if header.point_count:
                    yield from _scan_chunks(file, header)


def _scan_chunks(file: Any, header: Any) -> Iterator[Floats]:
    system = "cartesian" if "cartesianX" in header.point_fields else "spherical"
    axes, invalid = [system + axis for axis in _AXES[system]], f"{system}InvalidState"
    fields = axes + [name for name in ("intensity", invalid) if name in header.point_fields]
    arrays, buffers = file.make_buffers(fields, min(header.point_count, POINTS_PER_CHUNK))
    pose = header.node["pose"] if header.has_pose() else None
    place = [
        pose[part][name].value() if pose is not None and pose.isDefined(part) else float(name == "w")
        for part, names in (("translation", "xyz"), ("rotation", "wxyz"))
        for name in names
    ]
    scan, reader = Scan(pose=pose_matrix(place)), header.points.reader(buffers)
    try:
        while count := reader.read():
            own = np.column_stack([arrays[axis][:count] for axis in axes])
            placed = scan.on_map(own if system == "cartesian" else convert_spherical_to_cartesian(own))
            if invalid in arrays:
                placed[arrays[invalid][:count] != 0] = np.nan
            yield stacked([*placed.T, *([arrays["intensity"][:count]] if "intensity" in arrays else [])])
    finally:
        reader.close()
