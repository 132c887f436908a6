"""What each cell of the map should predict, and the loss against that."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextlabel.geometry.arrays import Ints
from nextlabel.geometry.boxes import Objects, iou_3d
from nextlabel.geometry.tiling import neighbourhood
from nextlabel.models.augmentation import View
from nextlabel.models.box_coding import cell_centres, decode, encode
from nextlabel.models.config import DetectorConfig
from nextlabel.models.voxelnet import Maps

_STEPS = neighbourhood(2)
_CHANNEL_WEIGHTS = [0.3, 0.3, 0.3, 0.6, 0.6, 0.6, 0.3, 0.3]


def detection_loss(config: DetectorConfig, maps: Maps, views: Sequence[View]) -> Tensor:
    """Focal loss on the softmax, and L1 on the boxes of the cells around each object's centre.

    A cell's target probability rises with the IoU of the box it predicts, so scores rank boxes by fit.
    """
    objects = Objects.join([view.objects for view in views])
    tiles = np.arange(len(views)).repeat([len(view.objects) for view in views])
    known = np.stack([view.known for view in views])
    rows, cells = _assign(config, objects, tiles)
    where = (tiles[rows], cells[:, 1], cells[:, 0])
    known[where] = ~objects.ignore[rows]
    counted = ~objects.ignore[rows]
    rows, cells = rows[counted], cells[counted]
    flat = torch.from_numpy(np.ravel_multi_index(where, known.shape)[counted]).to(maps.logits.device)

    codes = maps.boxes.flatten(0, 2).index_select(0, flat)
    boxes = objects.boxes[rows]
    fit = iou_3d(decode(config, codes.detach().cpu().numpy(), cells), boxes)
    quality = codes.new_tensor((0.3 + fit).clip(0, 1))
    # Classes first: a softmax along a short last axis is slow.
    log_probabilities = maps.logits.flatten(0, 2).T.contiguous().log_softmax(dim=0)
    log_background = log_probabilities[-1]
    known[where] = False
    background = -(log_background * (1 - log_background.exp()) ** 2) @ codes.new_tensor(known.ravel())
    near = log_probabilities.index_select(1, flat)
    log_class = near.gather(0, flat.new_tensor(objects.classes[rows])[None])[0]
    cross_entropy = -(quality * log_class + (1 - quality) * near[-1])
    miss = ((quality - log_class.exp()).abs() + (1 - quality - near[-1].exp()).abs()) / 2
    # A small object has few cells, which would otherwise count for little.
    weights = codes.new_tensor(np.bincount(rows)[rows] ** -0.5)
    weights /= weights.mean()
    focal = background + cross_entropy @ (weights * miss**2)

    errors = (codes - codes.new_tensor(encode(config, boxes, cells))).abs()
    regression = weights @ errors @ codes.new_tensor(_CHANNEL_WEIGHTS)
    loss: Tensor = (focal + regression) / max(len(rows), len(views))
    return loss


def _assign(config: DetectorConfig, objects: Objects, tiles: Ints) -> tuple[Ints, Ints]:
    """Pairs of an object and a (column, row) cell near its centre. A cell answers for its nearest object."""
    centres = objects.boxes[:, None, :2]
    cells = np.floor(centres / config.voxel_size + config.cells / 2).astype(np.intp) + _STEPS
    distances = np.linalg.norm(cell_centres(config, cells) - centres, axis=2) / config.voxel_size
    reach = (0.3 * np.sqrt(objects.boxes[:, 3:5].prod(axis=1)) / config.voxel_size).clip(1, 2)
    rows, steps = np.nonzero((distances <= reach[:, None]) & ((cells >= 0) & (cells < config.cells)).all(axis=2))
    order = np.lexsort((distances[rows, steps], objects.ignore[rows]))
    rows, cells = rows[order], cells[rows, steps][order]
    _, first = np.unique((tiles[rows] * config.cells + cells[:, 1]) * config.cells + cells[:, 0], return_index=True)
    return rows[first], cells[first]
