"""Running the detector over whole clouds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor, nn

from nextlabel.evaluation.average_precision import average_precision
from nextlabel.evaluation.score import Score
from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.geometry.boxes import Objects, iou_3d
from nextlabel.geometry.detections import Detections, merge_detections
from nextlabel.geometry.matching import within
from nextlabel.models.box_coding import MIRROR_SIGNS
from nextlabel.models.crops import Crops, corrected, corrections, crop
from nextlabel.models.detector import Detector, boxes_at, peaks
from nextlabel.models.inputs import batch_points, levelled_points, to_cloud_frame, to_tile_frame
from nextlabel.models.refiner import PASSES
from nextlabel.models.voxelnet import Maps

_CELLS_PER_BATCH = 32 * 32 * 32
_TILES_PER_REFINING = 64
_REFINER_SAY = 0.3  # in a detection's probabilities
_REFINER_PULL = 0.5  # on its box


@dataclass(frozen=True)
class Reading:
    """What the detector makes of one cloud. A pass is one dropout mask, with the ensemble's members in turn."""

    found: Detections  # merged, in the cloud's frame
    embeddings: Floats  # (tiles, 400)
    passes: Floats  # (detections, passes, classes + 1)
    box_spreads: Floats  # (detections,) one less the mean IoU of the passes' boxes with the detection's


def _mean(maps: Sequence[Maps]) -> Maps:
    logits, boxes = (torch.stack(each).mean(dim=0) for each in zip(*((m.logits, m.boxes) for m in maps), strict=True))
    return Maps(logits, boxes, maps[0].features)


def _both_ways(network: nn.Module, points: Tensor, tile_of_point: Tensor, tiles: int) -> Maps:
    """The mean over each tile and its mirror image. A false alarm seldom shows in both."""
    plain: Maps = network(points, tile_of_point, tiles)
    mirrored: Maps = network(points * points.new_tensor([1, -1, 1, 1]), tile_of_point, tiles)
    boxes = mirrored.boxes.flip(1) * points.new_tensor(MIRROR_SIGNS)
    return _mean([plain, Maps(mirrored.logits.flip(1), boxes, mirrored.features)])


def _propose(detector: Detector, cloud: TiledCloud, tiles: Ints) -> tuple[Detections, Floats, Floats, Floats]:
    """Detections before merging, how far to trust each, each member's opinion of them, and the embeddings.

    An opinion is the member's probabilities and then its correction to the box, both read at the same cell.
    """
    config = detector.config
    batch = batch_points(list(levelled_points(cloud, tiles, config.cells)), detector.device)
    members = [_both_ways(member, *batch) for member in detector.members]
    maps = _mean(members)
    cells = peaks(maps)
    owners, boxes = boxes_at(config, maps, cells)
    opinions = [
        np.hstack([each.logits[cells].softmax(1).cpu().numpy(), corrections(boxes, boxes_at(config, each, cells)[1])])
        for each in members
    ]
    to_edge = config.tile_size / 2 - np.abs(boxes[:, :2]).max(axis=1)
    trust = (0.5 + to_edge / boxes[:, 3:5].max(axis=1)).clip(0.25, 1)
    found = Detections(to_cloud_frame(cloud, tiles[owners], boxes), maps.logits[cells].softmax(1).cpu().numpy())
    return found, trust, np.stack(opinions, axis=1), maps.embeddings().cpu().numpy()


def _second_look(detector: Detector, cloud: TiledCloud, boxes: Floats) -> tuple[Floats, Floats]:
    """The refiner's outputs for each box, as seen from the nearest tile with its margin."""
    probabilities = np.empty((len(boxes), 1 + PASSES, detector.config.classes + 1), np.float32)
    changes = np.empty((len(boxes), 1 + PASSES, 7), np.float32)
    homes = np.asarray(KDTree(cloud.origins[:, :2]).query(boxes[:, :2])[1])
    order = np.argsort(homes, kind="stable")
    tiles, starts = np.unique(homes[order], return_index=True)
    groups = np.split(order, starts[1:])
    for start in range(0, len(tiles), _TILES_PER_REFINING):
        some = slice(start, start + _TILES_PER_REFINING)
        seen = zip(
            tiles[some],
            levelled_points(cloud, tiles[some], detector.config.cells, cloud.tiling.margin),
            groups[some],
            strict=True,
        )
        crops = [crop(points, to_tile_frame(cloud, tile, boxes[rows])) for tile, points, rows in seen]
        rows = np.concatenate(groups[some])
        probabilities[rows], changes[rows] = detector.refiner(Crops.join(crops))
    return probabilities, changes


@torch.inference_mode()
def detect(detector: Detector, cloud: TiledCloud, advance: Callable[[int], None] = lambda tiles: None) -> Reading:
    per_batch = max(_CELLS_PER_BATCH // detector.config.cells**2, 1)
    results = []
    for tiles in np.split(np.arange(len(cloud)), range(per_batch, len(cloud), per_batch)):
        results.append(_propose(detector, cloud, tiles))
        advance(len(tiles))
    found, trust, opinions, embeddings = zip(*results, strict=True)
    first, kept = merge_detections(Detections.join(found), np.concatenate(trust))
    by_pass = np.concatenate(opinions)[kept][:, np.arange(PASSES) % detector.config.ensemble]
    probabilities, changes = _second_look(detector, cloud, first.boxes)
    boxes = corrected(first.boxes, _REFINER_PULL * changes[:, 0])
    varied = corrected(
        boxes.repeat(PASSES, axis=0), (by_pass[..., -7:] + changes[:, 1:] - changes[:, :1]).reshape(-1, 7)
    )
    return Reading(
        Detections(boxes, (1 - _REFINER_SAY) * first.probabilities + _REFINER_SAY * probabilities[:, 0]),
        np.concatenate(embeddings),
        ((1 - _REFINER_SAY) * by_pass[..., :-7] + _REFINER_SAY * probabilities[:, 1:]).astype(np.float32),
        (1 - iou_3d(varied, boxes.repeat(PASSES, axis=0))).reshape(-1, PASSES).mean(axis=1),
    )


def evaluate(
    detector: Detector, clouds: Sequence[tuple[TiledCloud, Objects]], classes: Sequence[str]
) -> tuple[Score, list[Detections]]:
    found = [detect(detector, cloud).found for cloud, _ in clouds]
    return average_precision(zip(found, (truth for _, truth in clouds), strict=True), classes), found


def predict_clouds(
    detector: Detector, clouds: Iterable[TiledCloud], report: Callable[[int], None]
) -> Iterator[dict[str, NDArray[Any]]]:
    """Each cloud's part of a bundle (see `formats.predictions`). `report` gets the number of tiles done."""
    done = 0

    def advance(tiles: int) -> None:
        nonlocal done
        done += tiles
        report(done)

    for cloud in clouds:
        reading = detect(detector, cloud, advance)
        tiles, shown = within(cloud.origins, cloud.tiling.size / 2, reading.found.boxes)
        yield {
            "embeddings": reading.embeddings,
            "boxes": reading.found.boxes,
            "probabilities": reading.found.probabilities,
            "passes": reading.passes,
            "box_spreads": reading.box_spreads,
            "shown_counts": np.bincount(tiles, minlength=len(cloud)).astype(np.int32),
            "shown": shown.astype(np.int32),
        }
