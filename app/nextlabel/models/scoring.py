"""Running the detector over whole clouds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextlabel.evaluation.average_precision import average_precision
from nextlabel.evaluation.score import Score
from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.detections import Detections, merge_detections
from nextlabel.geometry.matching import within
from nextlabel.models.box_coding import MIRROR_SIGNS, decode
from nextlabel.models.inputs import batch_points, levelled_points, to_cloud_frame
from nextlabel.models.voxelnet import Maps, VoxelNet

_CELLS_PER_BATCH = 32 * 32 * 32
_MIN_PROBABILITY = 0.15


def _both_ways(network: VoxelNet, points: Tensor, tile_of_point: Tensor, tiles: int) -> Maps:
    """The mean over each tile and its mirror image. A false alarm seldom shows in both."""
    plain: Maps = network(points, tile_of_point, tiles)
    mirrored: Maps = network(points * points.new_tensor([1, -1, 1, 1]), tile_of_point, tiles)
    boxes = mirrored.boxes.flip(1) * points.new_tensor(MIRROR_SIGNS)
    return Maps((plain.logits + mirrored.logits.flip(1)) / 2, (plain.boxes + boxes) / 2, plain.features)


@torch.inference_mode()
def _run(network: VoxelNet, cloud: TiledCloud, tiles: Ints) -> tuple[Detections, Floats, Floats]:
    """Detections before merging, how far to trust each, and the tiles' embeddings."""
    config = network.config
    maps = _both_ways(network, *batch_points(list(levelled_points(cloud, tiles)), network.head.weight.device))
    probabilities = maps.logits.permute(0, 3, 1, 2).contiguous().softmax(dim=1)
    objectness = 1 - probabilities[:, -1]
    peaks = objectness == torch.nn.functional.max_pool2d(objectness, 3, stride=1, padding=1)
    tile, row, column = torch.nonzero(peaks & (objectness >= _MIN_PROBABILITY), as_tuple=True)
    cells = torch.column_stack([column, row]).cpu().numpy()
    boxes = decode(config, maps.boxes[tile, row, column].cpu().numpy(), cells)
    to_edge = config.tile_size / 2 - np.abs(boxes[:, :2]).max(axis=1)
    trust = (0.5 + to_edge / boxes[:, 3:5].max(axis=1)).clip(0.25, 1)
    placed = to_cloud_frame(cloud, tiles[tile.cpu().numpy()], boxes)
    found = Detections(placed, probabilities[tile, :, row, column].cpu().numpy())
    return found, trust, maps.embeddings().cpu().numpy()


def detect(
    network: VoxelNet, cloud: TiledCloud, advance: Callable[[int], None] = lambda tiles: None
) -> tuple[Detections, Floats]:
    """The cloud's merged detections in its own frame, and each tile's embedding."""
    per_batch = max(_CELLS_PER_BATCH // network.config.cells**2, 1)
    results = []
    for tiles in np.split(np.arange(len(cloud)), range(per_batch, len(cloud), per_batch)):
        results.append(_run(network, cloud, tiles))
        advance(len(tiles))
    found, trust, embeddings = zip(*results, strict=True)
    return merge_detections(Detections.join(found), np.concatenate(trust)), np.concatenate(embeddings)


def evaluate(
    network: VoxelNet, clouds: Sequence[tuple[TiledCloud, Objects]], classes: Sequence[str]
) -> tuple[Score, list[Detections]]:
    found = [detect(network, cloud)[0] for cloud, _ in clouds]
    return average_precision(zip(found, (truth for _, truth in clouds), strict=True), classes), found


def predict_clouds(
    network: VoxelNet, clouds: Iterable[TiledCloud], report: Callable[[int], None]
) -> Iterator[dict[str, NDArray[Any]]]:
    """Each cloud's part of a bundle (see `formats.predictions`). `report` gets the number of tiles done."""
    done = 0

    def advance(tiles: int) -> None:
        nonlocal done
        done += tiles
        report(done)

    for cloud in clouds:
        found, embeddings = detect(network, cloud, advance)
        tiles, shown = within(cloud.origins, cloud.tiling.size / 2, found.boxes)
        yield {
            "embeddings": embeddings,
            "boxes": found.boxes,
            "probabilities": found.probabilities,
            "shown_counts": np.bincount(tiles, minlength=len(cloud)).astype(np.int32),
            "shown": shown.astype(np.int32),
        }
