"""A cloud's tiles without their points: small enough to read for a whole pool at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.geometry.relief import LEVELS

_RECORD = np.dtype([("origin", "<f8", 3), ("relief", "u1", len(LEVELS))])


@dataclass(frozen=True)
class Layout:
    origins: Floats
    relief: Ints  # see `geometry.relief`

    @classmethod
    def of(cls, cloud: TiledCloud) -> Self:
        return cls(cloud.origins, cloud.relief())

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        records = np.frombuffer(content, _RECORD)
        return cls(records["origin"], records["relief"])

    def to_bytes(self) -> bytes:
        records = np.empty(len(self.origins), _RECORD)
        records["origin"], records["relief"] = self.origins, self.relief
        return records.tobytes()
