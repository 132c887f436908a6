"""What all cloud files share: units, limits, points that are not finite, and errors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.units import Units

MAX_POINTS = 2_000_000_000
POINTS_PER_CHUNK = 1_000_000
INTENSITY_NAMES = ("intensity", "scalar_intensity", "reflectance", "reflectivity", "remission", "i")


class CloudFile:
    """A reader sets what it can in `_open`, and yields from `_read`."""

    kind: str
    advice = "Export it again."
    count: int | None = None  # as the file claims
    declared = Units()

    def __init__(self, path: Path, name: str, unit: str | None = None, z_unit: str | None = None) -> None:
        self.path, self.name, self._asked = path, name, (unit, z_unit)
        self.non_finite = 0
        self.bounds = np.array([[np.inf] * 3, [-np.inf] * 3])  # in its own units, once it has been read
        if not path.stat().st_size:
            raise InvalidInput(f"{name} is empty.")
        with self._readably():
            self._open()
        if (self.count or 0) > MAX_POINTS:
            raise TooLarge(f"{name} has {self.count:,} points and the limit is {MAX_POINTS:,}. Split it.")

    def _open(self) -> None:
        raise NotImplementedError

    def _read(self) -> Iterator[Floats]:
        """Fresh (n, 4) float64 rows of x, y, z and intensity, as stored."""
        raise NotImplementedError

    @contextmanager
    def _readably(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, SystemExit, GeneratorExit, MemoryError, InvalidInput):
            raise
        except BaseException as error:  # a panic in a library written in Rust is not an Exception
            cause = str(error).partition("\n")[0][:200].replace(str(self.path), self.name)
            raise InvalidInput(
                f"{self.name} is truncated, damaged or not a readable {self.kind} file ({cause}). {self.advice}"
            ) from error

    @cached_property
    def units(self) -> Units:
        unit, z_unit = self._asked
        if unit is None and z_unit is None and self.declared.name != "degree":
            return self.declared
        unit, latitude = unit or self.declared.name, 0.0
        if unit == "degree":
            longitude, latitude = next((chunk[0, :2].tolist() for chunk in self.own_chunks()), (0, 0))
            if abs(longitude) > 360 or abs(latitude) >= 90:
                if self._asked[0] is None:
                    return Units()  # a coordinate system that the points are plainly not in
                raise InvalidInput(f"{self.name} is not in degrees: it starts at x {longitude:g}, y {latitude:g}.")
        return self.declared.overruled(unit, z_unit, latitude)

    def own_chunks(self) -> Iterator[Floats]:
        """Its finite points, in its own units."""
        read = self.non_finite = 0
        with self._readably():
            for chunk in self._read():
                read += len(chunk)
                if len(chunk) and not np.isfinite(chunk.sum()):
                    finite = np.isfinite(chunk[:, :3]).all(axis=1)
                    self.non_finite += int((~finite).sum())
                    chunk = np.nan_to_num(chunk[finite], nan=0, posinf=0, neginf=0)
                if len(chunk):
                    self.bounds[0] = np.minimum(self.bounds[0], [chunk[:, axis].min() for axis in range(3)])
                    self.bounds[1] = np.maximum(self.bounds[1], [chunk[:, axis].max() for axis in range(3)])
                    yield chunk
        if self.count is not None and read < self.count:
            raise InvalidInput(f"{self.name} is truncated: it holds {read:,} of {self.count:,} points.")

    def chunks(self, units: Units | None = None) -> Iterator[Floats]:
        """(n, 4) float64 rows of x, y, z in metres, and intensity."""
        units = units or self.units
        for chunk in self.own_chunks():
            if (units.x, units.y, units.z) != (1, 1, 1):
                chunk[:, :3] *= units.box_scale[:3]
            yield chunk
        across, up = np.ptp(self.bounds[:, :2], axis=0).max(), np.ptp(self.bounds[:, 2])
        if units.name == "unknown" and 0 < across < min(0.5, up / 100) and 1 < np.abs(self.bounds[:, :2]).max() <= 360:
            raise InvalidInput(
                f"{self.name} spans {across:g} across and {up:g} up, so x and y look like degrees, but it declares "
                "no unit. Send it again with unit=degree (x is the longitude) or unit=metre."
            )


def stacked(columns: Sequence[Any]) -> Floats:
    """x, y, z and perhaps intensity as rows. Each column stays contiguous, which is quicker for what follows."""
    points = np.zeros((4, len(columns[0])))
    for row, column in zip(points, columns, strict=False):
        row[:] = column
    return points.T


def record_chunks(records: NDArray[Any]) -> Iterator[Floats]:
    """From an array with named fields, which may be memory-mapped."""
    fields = {name.lower(): name for name in reversed(records.dtype.names or ())}
    if missing := [axis for axis in "xyz" if axis not in fields]:
        raise ValueError(f"it has no field called {missing[0]}")
    names = [fields[name] for name in (*"xyz", *INTENSITY_NAMES) if name in fields][:4]
    for start in range(0, len(records), POINTS_PER_CHUNK):
        yield stacked([records[name][start : start + POINTS_PER_CHUNK] for name in names])


def text_chunks(lines: Iterator[bytes], record: np.dtype[Any]) -> Iterator[Floats]:
    """From lines of numbers, one for each of the record's fields."""
    while block := list(islice(lines, POINTS_PER_CHUNK // 4)):
        yield from record_chunks(np.loadtxt(block, record, ndmin=1))
