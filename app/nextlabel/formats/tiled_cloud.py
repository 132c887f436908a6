"""A cloud on disk, laid out so that any tile is quick to read.

`points.f32` holds every point once, as float32 x, y, z and intensity: x and y from its cell's centre, z
from one base height. Each chunk that was read is sorted by cell, and `index.npz` lists those runs.
"""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.geometry.arrays import Floats, Ints, ranges, run_starts
from nextlabel.geometry.ground import PATCHES_PER_SIDE, fit_ground
from nextlabel.geometry.relief import count_columns
from nextlabel.geometry.tiling import MAX_CELL, Tiling, cell_keys, neighbourhood

MAX_TILES_PER_CLOUD = 2_000_000
_RELIEF_POINTS, _CELLS_PER_BLOCK = 512, 2000


class TiledCloud:
    """Tiles are numbered from 0. `origins` (n, 3) are their float64 centres, on the ground."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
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

    def relief(self) -> Ints:
        """See `geometry.relief`. It reads a bounded sample of each tile's own cell."""
        stored, parts = self._stored(), []
        firsts = np.append(run_starts(self._run_keys), len(self._run_keys))
        for start in range(0, len(self), _CELLS_PER_BLOCK):
            bounds = firsts[start : start + _CELLS_PER_BLOCK + 1]
            runs, per_cell = slice(bounds[0], bounds[-1]), np.diff(bounds)
            totals = np.add.reduceat(self._run_counts[runs], bounds[:-1] - bounds[0])
            steps = (-(-totals // _RELIEF_POINTS)).repeat(per_cell)
            taken = -(-self._run_counts[runs] // steps)
            rows = self._run_starts[runs].repeat(taken) + ranges(np.zeros_like(taken), taken) * steps.repeat(taken)
            points, cells = stored.take(rows, axis=0), np.arange(len(per_cell)).repeat(per_cell).repeat(taken)
            ground = self.origins[start + cells, 2] + (points[:, :2] * self.slopes[start + cells]).sum(axis=1)
            heights = points[:, 2] + self._base_height - ground
            parts.append(count_columns(cells, points[:, :2] / self.tiling.stride, heights, len(per_cell)))
        return np.concatenate(parts)

    def _stored(self) -> Floats:
        return np.asarray(np.memmap(self._folder / "points.f32", np.float32, "r")).reshape(-1, 4)

    def read(self, tiles: Iterable[int], margin: float = 0.0) -> Iterable[Floats]:
        """Each tile's (n, 4) float32 points: x, y and z from its origin, and intensity."""
        stride, reach = self.tiling.stride, self.tiling.size / 2 + margin
        steps = neighbourhood(math.ceil(reach / stride - 0.5))
        step_keys = cell_keys(steps)
        shifts = np.zeros((len(steps), 4), np.float32)
        shifts[:, :2] = steps * stride
        stored = self._stored()
        for tile in tiles:
            keys = cell_keys(self._cells[tile]) + step_keys
            first = np.searchsorted(self._run_keys, keys)
            run_totals = np.searchsorted(self._run_keys, keys, side="right") - first
            runs = ranges(first, run_totals)
            counts = self._run_counts[runs]
            shifts[:, 2] = self._base_height - self.origins[tile, 2]
            points = stored.take(ranges(self._run_starts[runs], counts), axis=0)
            points += shifts.repeat(run_totals, axis=0).repeat(counts, axis=0)
            yield points.compress(np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1])) <= reach, axis=0)


def write_tiled_cloud(chunks: Iterable[Floats], tiling: Tiling, folder: Path, name: str) -> TiledCloud:
    """Cut (n, 4) chunks of x, y, z and intensity into tiles, in one pass. `name` is for messages."""
    folder.mkdir(parents=True, exist_ok=True)
    summaries: list[tuple[Ints, Ints, Floats]] = []
    base_height, intensity = 0.0, 0.0
    with (folder / "points.f32").open("wb") as file:
        for chunk in filter(len, chunks):
            if not np.isfinite(chunk).all() or np.abs(chunk[:, :3]).max() >= MAX_CELL * tiling.stride:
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
    cells = np.floor(chunk[:, :2] / stride).astype(np.int64)
    records = np.empty((len(chunk), 4), np.float32)
    records[:, :2] = chunk[:, :2] - (cells + 0.5) * stride
    records[:, 2] = chunk[:, 2] - base_height
    records[:, 3] = chunk[:, 3]
    keys = cell_keys(cells)
    order = np.argsort(keys, kind="stable")
    records = records.take(order, axis=0)
    firsts = run_starts(keys[order])
    counts = np.diff(firsts, append=len(chunk))

    patches = ((records[:, :2] / stride + 0.5) * PATCHES_PER_SIDE).astype(np.intp).clip(0, PATCHES_PER_SIDE - 1)
    slots = np.arange(len(firsts)).repeat(counts) * PATCHES_PER_SIDE**2
    lowest = np.full(len(firsts) * PATCHES_PER_SIDE**2, np.inf, np.float32)
    np.minimum.at(lowest, slots + patches[:, 0] * PATCHES_PER_SIDE + patches[:, 1], records[:, 2])
    return records, (cells[order[firsts]], counts, lowest.reshape(len(firsts), -1))
