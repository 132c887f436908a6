"""Between a source's own units and metres."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nextlabel.geometry.arrays import Floats

METRES = {"metre": 1.0, "foot": 0.3048, "us_survey_foot": 1200 / 3937, "centimetre": 0.01, "millimetre": 0.001}
_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014  # WGS 84


@dataclass(frozen=True)
class Units:
    """Metres per unit of x, y and z, and per unit of a box's length and width.

    In a source in degrees, `x` and `y` hold at its own latitude, and a box's sizes are metres.
    """

    name: str = "unknown"
    x: float = 1.0
    y: float = 1.0
    z: float = 1.0
    footprint: float = 1.0
    z_name: str | None = None  # where z has a unit of its own
    crs: str | None = None  # as WKT

    def overruled(self, name: str | None, z_name: str | None, latitude: float = 0.0) -> "Units":
        x, y, footprint = self.x, self.y, self.footprint
        if name == "degree":
            sine = math.sin(math.radians(latitude))
            normal_radius = _EQUATOR_RADIUS / math.sqrt(1 - _ECCENTRICITY_SQUARED * sine**2)
            x = math.radians(normal_radius * math.sqrt(1 - sine**2))
            y, footprint = math.radians(normal_radius**3 * (1 - _ECCENTRICITY_SQUARED) / _EQUATOR_RADIUS**2), 1.0
        elif name in METRES:
            x = y = footprint = METRES[name]
        z = METRES[z_name] if z_name else self.z if self.z_name else footprint
        return replace(self, name=name or self.name, x=x, y=y, z=z, footprint=footprint, z_name=z_name or self.z_name)

    def agrees_with(self, other: "Units") -> bool:
        """Whether the two could be sheets of one survey."""
        same_system = not (self.crs and other.crs) or self.crs.split('"')[1] == other.crs.split('"')[1]
        same_kind = (self.name == "degree") == (other.name == "degree")
        return same_system and same_kind and (self.footprint, self.z) == (other.footprint, other.z)

    @property
    def box_scale(self) -> Floats:
        """Multiply a box by this to get metres."""
        return np.array([self.x, self.y, self.z, self.footprint, self.footprint, self.z, 1.0])
