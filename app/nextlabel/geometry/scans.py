"""Where and when clouds were taken, so that scans of one sequence can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from nextlabel.errors import InvalidInput
from nextlabel.geometry.arrays import Floats, Ints, Mask
from nextlabel.geometry.matching import suppress

SCAN_RANGE = 300.0  # a cloud this near to zero is in its sensor's frame; surveys lie much further out
UNPOSED_SECONDS = 3.0  # how long scans with no pose count as taken from one spot
_SAME_THING_IOU = 0.25


def pose_matrix(numbers: Sequence[float]) -> list[float]:
    """The 3 x 4 matrix from a scan's frame to its sequence's, row by row."""
    values = np.array(numbers, float)
    if (
        len(values) not in (4, 7, 12, 16)
        or not np.isfinite(values).all()
        or (len(values) == 7 and not values[3:].any())
    ):
        raise InvalidInput("A pose is x y z yaw, or x y z qw qx qy qz, or a 3 x 4 or 4 x 4 matrix row by row.")
    if len(values) < 12:
        turn = (
            Rotation.from_quat(values[3:], scalar_first=True)
            if len(values) == 7
            else Rotation.from_euler("z", values[3])
        )
        values = np.column_stack([turn.as_matrix(), values[:3]]).ravel()
    rotation = values[:12].reshape(3, 4)[:, :3]
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.01 or values[12:15].any():
        raise InvalidInput("The pose's matrix is not a rotation with the translation in its last column.")
    return list(values[:12].tolist())


@dataclass(frozen=True)
class Scan:
    sequence: str | None = None
    time: float | None = None
    pose: Sequence[float] | None = None  # see `pose_matrix`

    def on_map(self, positions: Floats) -> Floats:
        matrix = np.eye(3, 4) if self.pose is None else np.reshape(self.pose, (3, 4))
        return np.asarray(positions @ matrix[:, :3].T + matrix[:, 3])


def _sites(scans: Sequence[Scan], origins: Sequence[Floats]) -> list[int]:
    """Clouds of one site share a map: a sequence does, and so do all that are in survey coordinates."""
    keys = [
        scan.sequence or (number if scan.pose is None and np.abs(tiles).max() < SCAN_RANGE else None)
        for number, (scan, tiles) in enumerate(zip(scans, origins, strict=True))
    ]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return [numbers[key] for key in keys]


def _times(scans: Sequence[Scan]) -> list[float]:
    """A sequence's scans with no time are taken to be a second apart."""
    return [
        float(number * bool(scan.sequence)) if scan.time is None else scan.time for number, scan in enumerate(scans)
    ]


def tile_places(scans: Sequence[Scan], origins: Sequence[Floats]) -> Floats:
    """Each tile's site, x and y on that site's map, and time."""
    parts = [
        np.column_stack([np.full(len(tiles), site), scan.on_map(tiles)[:, :2], np.full(len(tiles), time)])
        for scan, tiles, site, time in zip(scans, origins, _sites(scans, origins), _times(scans), strict=True)
    ]
    return np.concatenate([np.empty((0, 4)), *parts])


def same_objects(scans: Sequence[Scan], boxes: Floats, counts: Sequence[int]) -> Ints:
    """A number for each box, shared by those that are one thing seen in several scans of a sequence.

    The first `counts[0]` boxes are the first scan's, and so on.
    """
    things, placed, bounds = np.arange(len(boxes)), boxes.astype(float), np.cumsum([0, *counts])
    groups: dict[tuple[str, float | None], list[Ints]] = {}
    for scan, time, start, end in zip(scans, _times(scans), bounds, bounds[1:], strict=False):
        if scan.sequence:
            placed[start:end, :3] = scan.on_map(boxes[start:end, :3])
            placed[start:end, 6] += np.arctan2(scan.pose[4], scan.pose[0]) if scan.pose else 0
            spot = None if scan.pose else time // UNPOSED_SECONDS
            groups.setdefault((scan.sequence, spot), []).append(np.arange(start, end))
    for rows in map(np.concatenate, groups.values()):
        # One box a small cell, so that a sensor that stood still does not make every pair a candidate.
        _, first, cell, seen = np.unique(np.floor(2 * placed[rows, :2]), True, True, True, axis=0)
        things[rows] = rows[first][suppress(placed[rows[first]], seen.astype(float), _SAME_THING_IOU)][cell.ravel()]
    return things


def close_to(spots: Floats, rows: Ints) -> Mask:
    """Which `spots` are less than 1 from one of `rows` along every axis."""
    if not len(rows):
        return np.zeros(len(spots), bool)
    return np.asarray(KDTree(spots[rows]).query(spots, p=np.inf, distance_upper_bound=1)[0] < 1)
