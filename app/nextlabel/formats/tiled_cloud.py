"""A cloud on disk, laid out so that any tile is quick to read.

`points.f32` holds every point once, as float32 x, y, z and intensity: x and y from its cell's centre, z
from one base height. Each chunk that was read is sorted by cell, and `index.npz` lists those runs.
"""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.geometry.arrays import Floats, Ints, ranges, run_starts
from nextlabel.geometry.ground import PATCHES_PER_SIDE, fit_ground
from nextlabel.geometry.relief import count_columns
from nextlabel.geometry.tiling import MAX_CELL, Tiling, cell_keys, neighbourhood

MAX_TILES_PER_CLOUD = 2_000_000
_RELIEF_POINTS, _CELLS_PER_BLOCK = 512, 2000
_POINT = np.dtype("V16")


class TiledCloud:
    """Tiles are numbered from 0. `origins` (n, 3) are their float64 centres, on the ground."""

    def __init__(self, folder: Path) -> None:
        self._points_file = folder / "points.f32"
        with np.load(folder / "index.npz") as index:
            self.tiling = Tiling(*index["tiling"].tolist())
            self.origins: Floats = index["origins"]
            self.slopes: Floats = index["slopes"]
            self.mean_intensity = float(index["mean_intensity"])
            self.point_count = int(index["run_counts"].sum())
            self._base_height = float(index["base_height"])
            self._cells: Ints = index["cells"]
            self._run_keys: Ints = index["run_keys"]
            self._run_starts: Ints = index["run_starts"]
            self._run_counts: Ints = index["run_counts"]

    def __len__(self) -> int:
        return len(self.origins)

    def _cell_points(self, file: BinaryIO, keys: Ints, limit: int | None) -> tuple[Floats, Ints]:
        """Some cells' stored points, and how many each has. One with over `limit` gives an even sample.

        The file is read, not mapped, so that memory does not fill with what has been seen.
        """
        first, end = (np.searchsorted(self._run_keys, keys, side) for side in ("left", "right"))
        runs, owners = ranges(first, end - first), np.arange(len(keys)).repeat(end - first)
        counts, totals = self._run_counts[runs], np.bincount(owners, self._run_counts[runs], len(keys))
        steps = np.ceil(totals / limit).astype(np.intp)[owners] if limit else np.ones_like(counts)
        content = bytearray()
        for start, count, step in zip(self._run_starts[runs].tolist(), counts.tolist(), steps.tolist(), strict=True):
            run = os.pread(file.fileno(), count * _POINT.itemsize, start * _POINT.itemsize)
            content += run if step == 1 else np.frombuffer(run, _POINT)[::step].tobytes()
        taken = np.bincount(owners, -(-counts // steps), len(keys)).astype(np.intp)
        return np.frombuffer(content, np.float32).reshape(-1, 4), taken

    def relief(self) -> Ints:
        """See `geometry.relief`. It reads a bounded sample of each tile's own cell."""
        parts = []
        with self._points_file.open("rb") as file:
            for start in range(0, len(self), _CELLS_PER_BLOCK):
                block = slice(start, start + _CELLS_PER_BLOCK)
                points, counts = self._cell_points(file, cell_keys(self._cells[block]), _RELIEF_POINTS)
                cells = np.arange(len(counts)).repeat(counts)
                levels, slopes = self.origins[block, 2].repeat(counts), self.slopes[block].repeat(counts, axis=0)
                heights = points[:, 2] + self._base_height - (levels + np.einsum("ij,ij->i", points[:, :2], slopes))
                parts.append(count_columns(cells, points[:, :2] / self.tiling.stride, heights, len(counts)))
        return np.concatenate(parts)

    def read(self, tiles: Iterable[int], margin: float = 0.0, per_cell: int | None = None) -> Iterator[Floats]:
        """Each tile's (n, 4) float32 points: x, y and z from its origin, and intensity. Denser cells are sampled."""
        stride, reach = self.tiling.stride, self.tiling.size / 2 + margin
        steps = neighbourhood(math.ceil(reach / stride - 0.5))
        step_keys = cell_keys(steps)
        shifts = np.zeros((len(steps), 4), np.float32)
        shifts[:, :2] = steps * stride
        with self._points_file.open("rb") as file:
            for tile in tiles:
                points, counts = self._cell_points(file, cell_keys(self._cells[tile]) + step_keys, per_cell)
                shifts[:, 2] = self._base_height - self.origins[tile, 2]
                points += shifts.repeat(counts, axis=0)
                yield points.compress(np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1])) <= reach, axis=0)


def write_tiled_cloud(chunks: Iterable[Floats], tiling: Tiling, folder: Path, name: str) -> TiledCloud:
    """Cut (n, 4) chunks of x, y, z and intensity into tiles, in one pass. `name` is for messages."""
    folder.mkdir(parents=True, exist_ok=True)
    summaries: list[tuple[Ints, Ints, Floats]] = []
    base_height, intensity = 0.0, 0.0
    with (folder / "points.f32").open("wb") as file:
        for chunk in filter(len, chunks):
            if not max(-chunk[:, :3].min(), chunk[:, :3].max()) < MAX_CELL * tiling.stride:
                raise InvalidInput(f"{name} holds coordinates that are not finite, or absurdly large.")
            if not summaries:
                base_height = float(chunk[0, 2])
            records, summary = _sort_by_cell(chunk, tiling.stride, base_height)
            file.write(records.data)
            summaries.append(summary)
            intensity += float(chunk[:, 3].clip(min=0).sum())  # a PTS file's is signed
    if not summaries:
        raise InvalidInput(f"{name} holds no points.")

    run_cells, run_counts, run_lowest = (np.concatenate(column) for column in zip(*summaries, strict=True))
    run_keys = cell_keys(run_cells)
    order = np.argsort(run_keys, kind="stable")
    firsts = run_starts(run_keys[order])
    if len(firsts) > MAX_TILES_PER_CLOUD:
        raise TooLarge(
            f"{name} would give {len(firsts):,} tiles and the limit is {MAX_TILES_PER_CLOUD:,}. "
            "Check its units, split it, or use larger tiles."
        )
    cells = run_cells[order[firsts]]
    ground = fit_ground(cells, np.minimum.reduceat(run_lowest[order], firsts), tiling.stride)
    np.savez(
        folder / "index.npz",
        tiling=[tiling.size, tiling.overlap],
        origins=np.column_stack([tiling.centres(cells), ground[:, 0] + base_height]).round(6),
        slopes=ground[:, 1:],
        mean_intensity=intensity / run_counts.sum(),
        base_height=base_height,
        cells=cells,
        run_keys=run_keys[order],
        run_starts=(np.cumsum(run_counts) - run_counts)[order],
        run_counts=run_counts[order],
    )
    return TiledCloud(folder)


def _sort_by_cell(chunk: Floats, stride: float, base_height: float) -> tuple[Floats, tuple[Ints, Ints, Floats]]:
    """The chunk's records, and each run's cell, length and lowest z in each patch."""
    records, corners, axes = np.empty((len(chunk), 4), np.float32), [], []
    for axis in (0, 1):  # a column at a time, and in place, is several times as quick
        places = chunk[:, axis] / stride
        cells = np.floor(places)
        places -= cells
        records[:, axis] = (places - 0.5) * stride
        corners.append(int(cells.min()))
        patches = np.minimum((places * PATCHES_PER_SIDE).astype(np.uint8), PATCHES_PER_SIDE - 1)
        axes.append(((cells - corners[-1]).astype(np.int64), patches))
    records[:, 2], records[:, 3] = chunk[:, 2] - base_height, chunk[:, 3]
    (columns, patch_columns), (rows, patch_rows) = axes
    height = int(rows.max()) + 1
    keys = columns * height + rows
    keys = keys.astype(np.min_scalar_type(keys.max()))  # NumPy sorts 16 bits by radix
    order = np.argsort(keys, kind="stable")
    records, keys = records.take(order, axis=0), keys.take(order)
    firsts = run_starts(keys)
    counts = np.diff(firsts, append=len(chunk))
    slots = (np.arange(len(firsts)) * PATCHES_PER_SIDE**2).repeat(counts)
    slots += (patch_columns * PATCHES_PER_SIDE + patch_rows).take(order)
    lowest = np.full(len(firsts) * PATCHES_PER_SIDE**2, np.inf, np.float32)
    np.minimum.at(lowest, slots, records[:, 2])
    run_cells = np.column_stack(np.divmod(keys[firsts].astype(np.int64), height)) + corners
    return records, (run_cells, counts, lowest.reshape(len(firsts), -1))
