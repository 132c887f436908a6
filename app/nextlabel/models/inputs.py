"""Tiles as the detector sees them: heights above the ground, and a bounded number of points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.geometry.arrays import Floats, Ints, Mask
from nextlabel.geometry.boxes import Objects, radii, shifted
from nextlabel.geometry.matching import within
from nextlabel.geometry.scans import SCAN_RANGE

_POINTS_ALONG_A_VOXEL = 2
_READ_FOR_EACH_KEPT = 16  # which bounds the memory for a very dense tile
_MAX_EMPTY_TILES = 20_000


@dataclass(frozen=True)
class CloudLabels:
    """What is known of one cloud. Only in `labelled` tiles is the absence of a box known to be background."""

    cloud: TiledCloud
    objects: Objects  # in the cloud's coordinates
    labelled: Mask  # (tiles,)

    def without(self, tiles: Mask) -> "CloudLabels":
        """As if those tiles had not been labelled."""
        labelled, reach = self.labelled & ~tiles, self.cloud.tiling.size / 2
        kept = np.ones(len(self.objects), bool)
        kept[within(self.cloud.origins[tiles], reach, self.objects.boxes)[1]] = False
        kept[within(self.cloud.origins[labelled], reach, self.objects.boxes)[1]] = True
        return CloudLabels(self.cloud, self.objects[kept], labelled)


@dataclass(frozen=True)
class Example:
    """A training tile with its margin."""

    points: Floats
    objects: Objects
    labelled: bool
    from_scan: bool = False  # in a sensor's frame, so that its objects are all seen from one side


def levelled_points(
    cloud: TiledCloud, tiles: Sequence[int] | Ints, cells: int, margin: float = 0.0
) -> Iterator[Floats]:
    """Each tile's points with z above the ground, and intensity relative to the cloud's mean."""
    along = _POINTS_ALONG_A_VOXEL * cells
    limit = int((along * (1 + 2 * margin / cloud.tiling.size)) ** 2)
    for tile, points in zip(tiles, cloud.read(tiles, margin, _READ_FOR_EACH_KEPT * along**2), strict=True):
        if len(points) > limit:
            points = _thin(points, limit, cloud.tiling.size / along)
        points[:, 2] -= points[:, :2] @ cloud.slopes[tile]
        points[:, 3] = np.log1p(np.maximum(points[:, 3], 0) / (cloud.mean_intensity or 1))
        yield points


def _thin(points: Floats, limit: int, spacing: float) -> Floats:
    """One point per small cube, so that sparse objects keep theirs, and then an even share of those."""
    cubes = np.floor(points[:, :3] / spacing).astype(np.int64)
    _, kept = np.unique((cubes[:, 2] << 24) + (cubes[:, 1] << 12) + cubes[:, 0], return_index=True)
    if len(kept) > limit:
        kept = np.random.default_rng(0).choice(kept, limit, replace=False)
    return points[kept]


def to_cloud_frame(cloud: TiledCloud, tiles: Ints, boxes: Floats) -> Floats:
    """Boxes from the levelled frames of their `tiles` to the cloud's coordinates."""
    placed = shifted(boxes, cloud.origins[tiles])
    placed[:, 2] += (boxes[:, :2] * cloud.slopes[tiles]).sum(axis=1)
    return placed


def to_tile_frame(cloud: TiledCloud, tile: int, boxes: Floats) -> Floats:
    local = shifted(boxes, -cloud.origins[tile])
    local[:, 2] -= local[:, :2] @ cloud.slopes[tile]
    return local


def load_examples(clouds: Sequence[CloudLabels], cells: int, rng: np.random.Generator) -> list[Example]:
    """Every tile that holds an object, and the labelled ones that hold none, or a sample if they are many."""
    empty_share = _MAX_EMPTY_TILES / max(sum(int(known.labelled.sum()) for known in clouds), 1)
    examples = []
    for known in clouds:
        cloud, objects, reach = known.cloud, known.objects, known.cloud.tiling.size / 2
        wanted = known.labelled & (rng.random(len(cloud)) < empty_share)
        holding = within(objects.boxes[~objects.ignore], reach, cloud.origins)[1]
        wanted[holding] = known.labelled[holding]
        # An unlabelled tile is of use only for an object that no labelled tile shows.
        elsewhere = ~objects.ignore
        elsewhere[within(cloud.origins[known.labelled], reach, objects.boxes)[1]] = False
        wanted[within(objects.boxes[elsewhere], reach, cloud.origins)[1]] = True
        examples += _examples(known, np.flatnonzero(wanted), cells)
    return examples


def _examples(known: CloudLabels, tiles: Ints, cells: int) -> list[Example]:
    cloud, objects, tiling = known.cloud, known.objects, known.cloud.tiling
    reach = tiling.size / 2 + tiling.margin + radii(objects.boxes).max(initial=0)
    owners, nearby = within(cloud.origins[tiles], reach, objects.boxes)
    bounds = np.searchsorted(owners, np.arange(len(tiles) + 1))
    examples = []
    for index, points in enumerate(levelled_points(cloud, tiles, cells, tiling.margin)):
        tile, near = int(tiles[index]), objects[nearby[bounds[index] : bounds[index + 1]]]
        local = near.with_boxes(to_tile_frame(cloud, tile, near.boxes))
        from_scan = bool(np.abs(cloud.origins[tile]).max() < SCAN_RANGE)
        examples.append(Example(points, local, bool(known.labelled[tile]), from_scan))
    return examples


def batch_points(tiles: Sequence[Floats], device: torch.device) -> tuple[Tensor, Tensor, int]:
    """The arguments of `VoxelNet.forward`."""
    owners = np.arange(len(tiles)).repeat([len(points) for points in tiles])
    points = np.concatenate(tiles, dtype=np.float32)
    return torch.from_numpy(points).to(device), torch.from_numpy(owners).to(device), len(tiles)
