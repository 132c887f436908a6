"""A cloud's tiles without their points: small enough to read for a whole pool at once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.geometry.arrays import Floats, Ints


@dataclass(frozen=True)
class Layout:
    origins: Floats
    relief: Ints  # see `geometry.relief`

    @classmethod
    def of(cls, cloud: TiledCloud) -> Self:
        return cls(cloud.origins, cloud.relief())

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, origins=self.origins, relief=self.relief)
