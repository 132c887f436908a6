"""What stands in each tile, as far as that shows without a model."""

from collections.abc import Sequence

import numpy as np

from nextlabel.geometry.arrays import Floats, Ints

COLUMNS_PER_SIDE = 12
LEVELS = 0.3 * 2.0 ** np.arange(9)  # metres above the ground


def count_columns(cells: Ints, offsets: Floats, heights: Floats, count: int) -> Ints:
    """(count, levels): how many of each cell's columns end between one level and the next.

    Each point has its cell, its (2,) offset from that cell's centre in cell widths, and its height.
    """
    columns = ((offsets + 0.5) * COLUMNS_PER_SIDE).astype(np.intp).clip(0, COLUMNS_PER_SIDE - 1)
    tops = np.zeros(count * COLUMNS_PER_SIDE**2, np.int8)
    levels = np.searchsorted(LEVELS, heights).astype(np.int8)
    np.maximum.at(tops, (cells * COLUMNS_PER_SIDE + columns[:, 0]) * COLUMNS_PER_SIDE + columns[:, 1], levels)
    counts = [(tops == level + 1).reshape(count, -1).sum(axis=1) for level in range(len(LEVELS))]
    return np.column_stack(counts).astype(np.uint8)


def richness(relief: Ints, class_sizes: Sequence[Sequence[float] | None], tile_size: float) -> Floats:
    """How many objects each tile is likely to hold, relative to the mean, from columns of about their height."""
    heights = np.array([size[2] if size else tile_size / 9 for size in class_sizes])
    ratios = np.log2(LEVELS[:, None] * 2**0.5 / heights)
    fit = np.where((ratios > -1.3) & (ratios < 0.8), 1, 0.05).max(axis=1)
    standing = relief @ fit
    likely = (standing / (standing.mean() or 1) + 0.05) ** 0.6 if len(standing) else standing
    return np.asarray(likely / (likely.mean() if len(likely) else 1))
