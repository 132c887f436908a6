"""The modified VoxelNet of Moses et al. (2023): voxel encoder, sparse middle layers, region proposals."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from nextlabel.models.config import DetectorConfig
from nextlabel.models.devices import fast_precision
from nextlabel.models.sparse import SparseVolume, StridedConv, SubmanifoldConv, distinct_sites, flatten_sites

BOX_CHANNELS = 8
_VOXEL_CHANNELS, _MAP_CHANNELS = 16, 32
_EMBEDDING_SIDE = 20
_OBJECT_PRIOR = 0.005


@dataclass(frozen=True)
class Maps:
    """The network's output for each cell of each tile, as (tiles, y, x, channels)."""

    logits: Tensor  # the classes, then background
    boxes: Tensor  # see `box_coding`
    features: Tensor  # what both are read from

    def embeddings(self) -> Tensor:
        """400 numbers a tile: the map before the softmax, max-pooled over channels in each cell."""
        strongest = self.features.float().amax(dim=3)
        return nn.functional.adaptive_max_pool2d(strongest, _EMBEDDING_SIDE).flatten(1)


class _RowNorm(nn.BatchNorm1d):
    """Batch norm and ReLU over points or voxels, of which a batch may hold fewer than two."""

    def forward(self, rows: Tensor) -> Tensor:
        learn = self.training and len(rows) > 1
        normalised = nn.functional.batch_norm(
            rows, self.running_mean, self.running_var, self.weight, self.bias, learn, self.momentum or 0.0
        )
        return normalised.relu_()


class VoxelEncoder(nn.Module):
    """Linear, batch norm, ReLU and a max over each voxel's points, with no concatenation."""

    def __init__(self, config: DetectorConfig, channels: int) -> None:
        super().__init__()
        self.config = config
        self.linear = nn.Linear(8, channels, bias=False)
        self.norm = _RowNorm(channels)

    def forward(self, points: Tensor, tile_of_point: Tensor, tiles: int) -> SparseVolume:
        config = self.config
        span = config.ceiling - config.floor
        height = (points[:, 2] - config.floor).clamp(0, 1.5 * span)
        level = torch.log1p(height / config.knee) * (config.levels / math.log1p(span / config.knee))
        position = torch.column_stack([level, points[:, [1, 0]] / config.voxel_size + config.cells / 2])
        shape = (config.levels, config.cells, config.cells)
        voxel = position.long().clamp(max=tile_of_point.new_tensor(shape) - 1)
        sites, rows = distinct_sites(torch.column_stack([tile_of_point, voxel]), shape, tiles)

        inside = position - voxel - 0.5
        counts = torch.bincount(rows, minlength=len(sites))[:, None].float()
        means = inside.new_zeros(len(sites), 3).index_add_(0, rows, inside) / counts
        shared = torch.column_stack([means[:, 1:], counts.log()])[rows]
        described = torch.column_stack([inside, level / config.levels, points[:, 3], shared])
        encoded = self.norm(self.linear(described))
        return SparseVolume(_MaxPerVoxel.apply(encoded, rows, len(sites)), sites, shape, tiles)  # type: ignore[no-untyped-call]


class _MaxPerVoxel(torch.autograd.Function):
    """torch's own backward pass shares the gradient among ties, which takes several times as long."""

    @staticmethod
    def forward(ctx: Any, encoded: Tensor, rows: Tensor, voxels: int) -> Tensor:
        pooled = encoded.new_zeros(voxels, encoded.shape[1])
        pooled.scatter_reduce_(0, rows[:, None].expand_as(encoded), encoded, "amax")
        ctx.save_for_backward(encoded, rows, pooled)
        return pooled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        encoded, rows, pooled = ctx.saved_tensors
        return gradient.index_select(0, rows) * (encoded == pooled.index_select(0, rows)), None, None


class MiddleLayers(nn.Module):
    """Sparse 3D convolutions that end in a dense map seen from above."""

    def __init__(self, config: DetectorConfig, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            [SubmanifoldConv(in_channels, in_channels), StridedConv(in_channels, out_channels, (config.levels, 1, 1))]
        )
        self.norms = nn.ModuleList([_RowNorm(in_channels), _RowNorm(out_channels)])

    def forward(self, volume: SparseVolume) -> Tensor:
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            volume = convolution(volume)
            volume = replace(volume, features=norm(volume.features))
        _, height, width = volume.shape
        dense = volume.features.new_zeros(volume.tiles * height * width, volume.features.shape[1])
        dense.index_put_((flatten_sites(volume.sites, volume.shape),), volume.features)
        return dense.view(volume.tiles, height, width, -1).permute(0, 3, 1, 2)


def _block(in_channels: int, out_channels: int, layers: int, stride: int = 1) -> nn.Sequential:
    block = nn.Sequential()
    for _ in range(layers):
        convolution = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False)
        block.extend(nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True)))
        in_channels, stride = out_channels, 1
    return block


def _deconvolution(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ConvTranspose2d(in_channels, out_channels, 2, 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


class RegionProposalNetwork(nn.Module):
    """Three scales, each deconvolved and joined to the one above it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.fine = _block(channels, channels, 1)
        self.middle = _block(channels, wide, 2, stride=2)
        self.coarse = _block(wide, wide, 2, stride=2)
        self.coarse_up = _deconvolution(wide, wide)
        self.middle_out = _block(wide, wide, 1)
        self.middle_up = _deconvolution(wide, channels)
        self.fine_out = _block(channels, channels, 1)

    def forward(self, view: Tensor) -> Tensor:
        fine = self.fine(view)
        middle = self.middle(fine)
        middle = self.middle_out(middle + self.coarse_up(self.coarse(middle)))
        features: Tensor = self.fine_out(fine + self.middle_up(middle))
        return features


class VoxelNet(nn.Module):
    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = VoxelEncoder(config, _VOXEL_CHANNELS)
        self.middle = MiddleLayers(config, _VOXEL_CHANNELS, _MAP_CHANNELS)
        self.proposals = RegionProposalNetwork(_MAP_CHANNELS).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.head = nn.Linear(_MAP_CHANNELS, config.classes + 1 + BOX_CHANNELS)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias.zero_()
            self.head.bias[: config.classes] = math.log(_OBJECT_PRIOR / config.classes)

    def forward(self, points: Tensor, tile_of_point: Tensor, tiles: int) -> Maps:
        """points: (n, 4) x and y from the tile's centre, height above the ground, and scaled intensity."""
        # The sparse layers' shapes change with every batch, and the CPU compiles and keeps a bfloat16 kernel for each.
        view = self.middle(self.encoder(points, tile_of_point, tiles))
        with fast_precision(points.device):
            features = self.proposals(view).permute(0, 2, 3, 1)
            outputs = self.head(features).float()
        return Maps(outputs[..., :-BOX_CHANNELS], outputs[..., -BOX_CHANNELS:], features)
