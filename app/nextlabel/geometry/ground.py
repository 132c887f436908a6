"""A ground plane under each tile, fitted to the lowest points around it."""

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.geometry.tiling import find_cells, neighbourhood

PATCHES_PER_SIDE = 3
_QUANTILE = 0.2  # low enough to pass under roofs and crowns, high enough to pass over stray returns
_LEVEL_PULL = 0.05  # keeps the plane level where too few patches decide its slope
_CELLS_PER_BLOCK = 10_000


def fit_ground(cells: Ints, lowest: Floats, stride: float) -> Floats:
    """Quantile regression over each cell and its eight neighbours.

    cells: (n, 2), sorted. lowest: (n, 9), the lowest z in each patch of the cell, inf where it is empty.
    Returns (n, 3): the height at the cell's centre, then the slopes along x and y.
    """
    steps = neighbourhood(1)
    positions = (steps[:, None] + neighbourhood(PATCHES_PER_SIDE // 2) / PATCHES_PER_SIDE).reshape(-1, 2)
    design = np.column_stack([np.ones(len(positions)), positions])
    nearness = 1 / (1 + (positions**2).sum(axis=1))
    padded = np.vstack([lowest, np.full((1, lowest.shape[1]), np.inf)])
    planes = []
    for start in range(0, len(cells), _CELLS_PER_BLOCK):
        around = find_cells(cells, cells[start : start + _CELLS_PER_BLOCK, None] + steps)
        heights = padded[around].reshape(len(around), -1)
        seen = np.isfinite(heights)
        planes.append(_fit_planes(design, np.where(seen, heights, 0) / stride, seen * nearness))
    return np.asarray(np.concatenate(planes) * [stride, 1, 1])


def _fit_planes(design: Floats, heights: Floats, importance: Floats) -> Floats:
    """Iteratively reweighted least squares, for every row of `heights` at once."""
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), 9)
    weights = importance
    planes: Floats = np.zeros((len(heights), 3))
    for _ in range(15):
        normal = (weights @ products).reshape(-1, 3, 3)
        normal[:, [1, 2], [1, 2]] += _LEVEL_PULL / np.maximum(np.hypot(planes[:, 1], planes[:, 2]), 0.01)[:, None]
        planes = np.linalg.solve(normal, ((weights * heights) @ design)[..., None])[..., 0]
        residuals = heights - planes @ design.T
        side = np.where(residuals > 0, _QUANTILE, 1 - _QUANTILE)
        weights = importance * side / np.maximum(np.abs(residuals), 0.005)
    return planes
