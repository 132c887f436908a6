"""Running the detector over whole clouds."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, tee

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from nextlabel.evaluation.average_precision import average_precision
from nextlabel.evaluation.score import Score
from nextlabel.formats.bundle import Arrays, Part
from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.geometry.boxes import Objects, iou_3d
from nextlabel.geometry.detections import Detections, merge_detections
from nextlabel.geometry.matching import within
from nextlabel.models.box_coding import MIRROR_SIGNS
from nextlabel.models.crops import Crops, corrected, corrections, crop
from nextlabel.models.detector import Detector, boxes_at, peaks
from nextlabel.models.devices import BatchSize
from nextlabel.models.folding import fold_batch_norms
from nextlabel.models.inputs import batch_points, levelled_points, to_cloud_frame, to_tile_frame
from nextlabel.models.refiner import PASSES
from nextlabel.models.voxelnet import Maps

_CELLS_PER_BATCH = 32 * 32 * 32
_BOXES_PER_BATCH = 128
_TILES_PER_PIECE = _BOXES_PER_PIECE = 1024
_REFINER_SAY = 0.3  # in a detection's probabilities
_REFINER_PULL = 0.5  # on its box


def _mean(maps: Sequence[Maps]) -> Maps:
    logits, boxes = (torch.stack(each).mean(dim=0) for each in zip(*((m.logits, m.boxes) for m in maps), strict=True))
    return Maps(logits, boxes, maps[0].features)


def _both_ways(network: nn.Module, points: Tensor, tile_of_point: Tensor, tiles: int) -> Maps:
    """The mean over each tile and its mirror image. A false alarm seldom shows in both."""
    plain: Maps = network(points, tile_of_point, tiles)
    mirrored: Maps = network(points * points.new_tensor([1, -1, 1, 1]), tile_of_point, tiles)
    boxes = mirrored.boxes.flip(1) * points.new_tensor(MIRROR_SIGNS)
    return _mean([plain, Maps(mirrored.logits.flip(1), boxes, mirrored.features)])


@torch.inference_mode()
def _propose(detector: Detector, tiles: list[Floats]) -> Iterable[tuple[Floats, Floats]]:
    """For each tile's points, its embedding and its (boxes, 1 + members, 7 + classes + 1) opinions.

    An opinion is a box in the tile's frame and its probabilities: the ensemble's, then each member's at that cell.
    """
    batch = batch_points(tiles, detector.device)
    members = [_both_ways(member, *batch) for member in detector.members]
    maps = _mean(members)
    cells = peaks(maps)
    opinions = [
        np.hstack([boxes_at(detector.config, each, cells)[1], each.logits[cells].softmax(1).cpu().numpy()])
        for each in (maps, *members)
    ]
    by_tile = np.split(np.stack(opinions, axis=1), np.searchsorted(cells[0].cpu().numpy(), range(1, len(tiles))))
    return zip(maps.embeddings().cpu().numpy(), by_tile, strict=True)


class _Scorer:
    """A batch runs on from one cloud into the next, as many clouds are single scans of a few tiles."""

    def __init__(self, detector: Detector, clouds: Iterable[TiledCloud]) -> None:
        detector, cells = copy.deepcopy(detector), detector.config.cells
        fold_batch_norms(detector)
        self._detector = detector
        tiles = (points for cloud in clouds for points in levelled_points(cloud, range(len(cloud)), cells))
        batches = BatchSize.for_scoring(detector.device, _CELLS_PER_BATCH // cells**2)
        self._proposals = batches.map(partial(_propose, detector), tiles)
        self._refining = BatchSize.for_scoring(detector.device, _BOXES_PER_BATCH)

    def part(self, cloud: TiledCloud, advance: Callable[[int], None]) -> Iterator[Arrays]:
        """For the next of the clouds."""
        proposed, counts = [], list[int]()
        for _ in range(0, len(cloud), _TILES_PER_PIECE):
            embeddings, opinions = zip(
                *islice(self._proposals, min(_TILES_PER_PIECE, len(cloud) - len(counts))), strict=True
            )
            proposed.append(np.concatenate(opinions))
            counts += map(len, opinions)
            yield {"embeddings": np.stack(embeddings)}
            advance(len(embeddings))
        boxes = []
        for piece in self._detections(cloud, np.concatenate(proposed), np.arange(len(cloud)).repeat(counts)):
            boxes.append(piece["boxes"])
            yield piece
        tiles, shown = within(cloud.origins, cloud.tiling.size / 2, np.concatenate(boxes))
        yield {
            "shown_counts": np.bincount(tiles, minlength=len(cloud)).astype(np.int32),
            "shown": shown.astype(np.int32),
        }

    def _detections(self, cloud: TiledCloud, opinions: Floats, tiles: Ints) -> Iterator[Arrays]:
        """Merged, in the cloud's frame. A pass is one dropout mask, with the ensemble's members in turn."""
        config, local = self._detector.config, opinions[:, 0, :7]
        to_edge = config.tile_size / 2 - np.abs(local[:, :2]).max(axis=1)
        trust = (0.5 + to_edge / local[:, 3:5].max(axis=1)).clip(0.25, 1)
        merged, kept = merge_detections(Detections(to_cloud_frame(cloud, tiles, local), opinions[:, 0, 7:]), trust)
        homes, opinions = np.asarray(KDTree(cloud.origins[:, :2]).query(merged.boxes[:, :2])[1]), opinions[kept]
        for rows in np.split(np.argsort(homes, kind="stable"), range(_BOXES_PER_PIECE, len(homes), _BOXES_PER_PIECE)):
            first, by_pass = merged[rows], opinions[rows][:, 1 + np.arange(PASSES) % config.ensemble]
            probabilities, changes = self._second_look(cloud, first.boxes, homes[rows])
            boxes = corrected(first.boxes, _REFINER_PULL * changes[:, 0])
            each_pass = boxes.repeat(PASSES, axis=0)
            dissent = corrections(opinions[rows, 0, :7].repeat(PASSES, axis=0), by_pass[..., :7].reshape(-1, 7))
            varied = corrected(each_pass, dissent + (changes[:, 1:] - changes[:, :1]).reshape(-1, 7))
            said = np.concatenate([first.probabilities[:, None], by_pass[..., 7:]], axis=1)
            said = ((1 - _REFINER_SAY) * said + _REFINER_SAY * probabilities).astype(np.float32)
            spreads = (1 - iou_3d(varied, each_pass)).reshape(-1, PASSES).mean(axis=1)
            yield {"boxes": boxes, "probabilities": said[:, 0], "passes": said[:, 1:], "box_spreads": spreads}

    @torch.inference_mode()
    def _second_look(self, cloud: TiledCloud, boxes: Floats, homes: Ints) -> tuple[Floats, Floats]:
        """The refiner's outputs for each box, as seen from its home tile with that tile's margin."""
        config = self._detector.config
        outputs = np.empty((len(boxes), 1 + PASSES, config.classes + 1 + 7), np.float32)
        if len(boxes):
            tiles, starts = np.unique(homes, return_index=True)
            seen = zip(
                tiles,
                levelled_points(cloud, tiles, config.cells, cloud.tiling.margin),
                np.split(boxes, starts[1:]),
                strict=True,
            )
            crops = Crops.join(
                [crop(points, to_tile_frame(cloud, tile, its_boxes)) for tile, points, its_boxes in seen]
            )
            outputs[:] = list(
                self._refining.map(lambda rows: self._detector.refiner(crops[np.array(rows)]), range(len(boxes)))
            )
        return outputs[..., :-7], outputs[..., -7:]


def predict_clouds(
    detector: Detector, clouds: Iterable[TiledCloud], advance: Callable[[int], None] = lambda tiles: None
) -> Iterator[Part]:
    """Each cloud's part of a bundle (see `formats.predictions`). Read one to its end before taking the next."""
    clouds, ahead = tee(clouds)
    scorer = _Scorer(detector, ahead)
    return (scorer.part(cloud, advance) for cloud in clouds)


def detect(detector: Detector, clouds: Iterable[TiledCloud]) -> Iterator[Detections]:
    for part in predict_clouds(detector, clouds):
        yield Detections.join([Detections(each["boxes"], each["probabilities"]) for each in part if "boxes" in each])


def evaluate(
    detector: Detector, clouds: Sequence[tuple[TiledCloud, Objects]], classes: Sequence[str]
) -> tuple[Score, list[Detections]]:
    found = list(detect(detector, (cloud for cloud, _ in clouds)))
    return average_precision(zip(found, (truth for _, truth in clouds), strict=True), classes), found
