"""The whole detector: VoxelNets that propose boxes, and a refiner that checks and corrects them."""

import numpy as np
import torch
from torch import Tensor, nn

from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.models.box_coding import decode
from nextlabel.models.config import DetectorConfig
from nextlabel.models.refiner import Refiner
from nextlabel.models.voxelnet import Maps, VoxelNet

_MIN_PROBABILITY = 0.12


class Detector(nn.Module):
    steps: Tensor  # the training from scratch that its weights stand for

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.config = config
        self.members = nn.ModuleList(VoxelNet(config) for _ in range(config.ensemble))
        self.refiner = Refiner(config)
        self.register_buffer("steps", torch.tensor(0))

    @property
    def device(self) -> torch.device:
        return self.refiner.masks.device


def peaks(maps: Maps) -> tuple[Tensor, Tensor, Tensor]:
    """The tile, row and column of each cell that is likelier to hold an object than its neighbours."""
    objectness = 1 - maps.logits.detach().permute(0, 3, 1, 2).contiguous().softmax(dim=1)[:, -1]
    highest = objectness == nn.functional.max_pool2d(objectness, 3, stride=1, padding=1)
    tile, row, column = torch.nonzero(highest & (objectness >= _MIN_PROBABILITY), as_tuple=True)
    return tile, row, column


def boxes_at(config: DetectorConfig, maps: Maps, cells: tuple[Tensor, Tensor, Tensor]) -> tuple[Ints, Floats]:
    """Each cell's tile, and its box in that tile's levelled frame."""
    tiles, rows, columns = (each.cpu().numpy() for each in cells)
    return tiles, decode(config, maps.boxes.detach()[cells].cpu().numpy(), np.column_stack([columns, rows]))
