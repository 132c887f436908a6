"""Bare arrays of points: KITTI's and nuScenes's `.bin`, and NumPy's `.npy`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextlabel.formats.clouds.base import POINTS_PER_CHUNK, CloudFile, record_chunks, stacked
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.units import Units

_SAMPLE = 5000


def _row_chunks(rows: NDArray[Any]) -> Iterator[Floats]:
    for start in range(0, len(rows), POINTS_PER_CHUNK):
        yield stacked(list(rows[start : start + POINTS_PER_CHUNK, :4].T))


class ScanFile(CloudFile):
    """The file does not say whether a point is four floats or five, so nuScenes is known by its ring numbers."""

    kind, advice = "KITTI or nuScenes", "It must be float32 x, y, z and intensity, with or without a ring number."
    declared = Units("metre")

    def _open(self) -> None:
        size, sample = self.path.stat().st_size, np.fromfile(self.path, "<f4", _SAMPLE)
        fifths = sample[4::5]
        has_rings = size % 20 == 0 and np.isin(fifths, np.arange(256)).all() and (fifths.any() or size % 16 != 0)
        self._width = 5 if has_rings or self.name.lower().endswith(".pcd.bin") else 4
        self.count, left_over = divmod(size, 4 * self._width)
        if left_over:
            raise ValueError(f"its {size:,} bytes are not a whole number of points")
        places = np.abs(sample[np.arange(len(sample)) % self._width < 3])
        if (places[np.isfinite(places)] > 1e8).any() or (sample[3 :: self._width] < 0).mean() > 0.1:
            raise ValueError("its numbers are not coordinates and intensities")

    def _read(self) -> Iterator[Floats]:
        return _row_chunks(np.memmap(self.path, "<f4", "r").reshape(-1, self._width)) if self.count else iter(())


class NpyFile(CloudFile):
    kind, advice = "NumPy", "Save an array of one row a point: x, y, z and then, if there is one, intensity."

    def _load(self) -> NDArray[Any]:
        return np.asarray(np.lib.format.open_memmap(self.path, "r"))

    def _open(self) -> None:
        array = self._load()
        is_table = array.ndim == 2 and 3 <= array.shape[1] <= 32 and array.dtype.kind in "fiu"
        if not is_table and not (array.ndim == 1 and array.dtype.names):
            raise ValueError(f"it holds {array.dtype} in the shape {array.shape}")
        self.count = len(array)

    def _read(self) -> Iterator[Floats]:
        array = self._load()
        return record_chunks(array) if array.dtype.names else _row_chunks(array)
