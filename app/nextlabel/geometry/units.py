"""Between a source's own units and metres."""

from dataclasses import dataclass

import numpy as np

from nextlabel.geometry.arrays import Floats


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

    @property
    def box_scale(self) -> Floats:
        """Multiply a box by this to get metres."""
        return np.array([self.x, self.y, self.z, self.footprint, self.footprint, self.z, 1.0])
