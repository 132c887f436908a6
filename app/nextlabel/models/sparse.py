"""Sparse 3D convolutions with two back ends and one set of weights.

spconv runs them on CUDA. Its CPU build cannot run backward and is wrong on more than one thread, so
elsewhere they run as gather, matrix product and scatter in torch. Weights use spconv's layout,
(out, z, y, x, in), so they move freely between the two.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

Triple = tuple[int, int, int]
_SITES_IN_CACHE = 2048


@dataclass(frozen=True)
class SparseVolume:
    features: Tensor  # (n, channels)
    sites: Tensor  # (n, 4) distinct rows of tile, z, y, x
    shape: Triple  # z, y, x
    tiles: int


def flatten_sites(sites: Tensor, shape: Triple) -> Tensor:
    return ((sites[:, 0] * shape[0] + sites[:, 1]) * shape[1] + sites[:, 2]) * shape[2] + sites[:, 3]


def distinct_sites(sites: Tensor, shape: Triple, tiles: int) -> tuple[Tensor, Tensor]:
    """The distinct rows of `sites` in order, and where each row went. Grids are small: no sort is needed."""
    flat = flatten_sites(sites, shape)
    occupied = torch.zeros(tiles * math.prod(shape), dtype=torch.bool, device=flat.device)
    occupied[flat] = True
    rows = (occupied.cumsum(0, dtype=torch.int32) - 1)[flat].long()
    distinct = sites.new_empty((int(rows.max()) + 1 if len(rows) else 0, 4))
    distinct[rows] = sites
    return distinct, rows


@cache
def _has_spconv_for_cuda() -> bool:
    if find_spec("spconv") is None:
        return False
    from spconv.cppconstants import CPU_ONLY_BUILD

    return not CPU_ONLY_BUILD


class _SparseConv(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, kernel: Triple) -> None:
        super().__init__()
        self.kernel = kernel
        self.weight = nn.Parameter(torch.empty(out_channels, *kernel, in_channels))
        nn.init.kaiming_uniform_(self.weight.view(out_channels, -1), a=math.sqrt(5))
        # In a list, so that torch does not register the twin's unused weights.
        self._twin: list[nn.Module] = []

    def forward(self, volume: SparseVolume) -> SparseVolume:
        if volume.features.is_cuda and len(volume.sites) and _has_spconv_for_cuda():
            return self.with_spconv(volume)
        return self.with_torch(volume)

    def with_spconv(self, volume: SparseVolume) -> SparseVolume:
        import spconv.pytorch as spconv

        if not self._twin:
            self._twin.append(self._make_twin(spconv))
        self._twin[0].train(self.training)
        # spconv reads both as raw memory, whatever their strides.
        features, sites = volume.features.float().contiguous(), volume.sites.int().contiguous()
        given = spconv.SparseConvTensor(features, sites, volume.shape, volume.tiles)
        with torch.autocast(volume.features.device.type, enabled=False):  # spconv has no bfloat16 kernels
            result = torch.func.functional_call(self._twin[0], {"weight": self.weight}, given)
        return SparseVolume(result.features, result.indices.long(), tuple(result.spatial_shape), volume.tiles)

    def with_torch(self, volume: SparseVolume) -> SparseVolume:
        raise NotImplementedError

    def _make_twin(self, spconv: Any) -> Any:
        raise NotImplementedError


class SubmanifoldConv(_SparseConv):
    """A 3 x 3 x 3 convolution that is evaluated only at occupied sites."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, (3, 3, 3))

    def with_torch(self, volume: SparseVolume) -> SparseVolume:
        count, device = len(volume.sites), volume.sites.device
        depth, height, width = (side + 2 for side in volume.shape)
        flat = flatten_sites(volume.sites, (depth, height, width)) + (height + 1) * width + 1
        rows = torch.full((volume.tiles * depth * height * width,), count, dtype=torch.int32, device=device)
        rows[flat] = torch.arange(count, dtype=torch.int32, device=device)
        step = torch.arange(-1, 2, device=device)
        offsets = ((step[:, None, None] * height + step[:, None]) * width + step).flatten()
        neighbours = rows.index_select(0, (flat[:, None] + offsets).flatten())
        weight = self.weight.flatten(1, 3).to(volume.features.dtype)
        return replace(volume, features=_GatherProduct.apply(volume.features, weight, neighbours))  # type: ignore[no-untyped-call]

    def _make_twin(self, spconv: Any) -> Any:
        return spconv.SubMConv3d(self.weight.shape[-1], self.weight.shape[0], 3, bias=False)


def _padded(features: Tensor) -> Tensor:
    """An index one past the end then reads zeros."""
    return nn.functional.pad(features, (0, 0, 0, 1))


def _gather(padded: Tensor, neighbours: Tensor) -> Tensor:
    """Each site's 27 neighbours side by side."""
    return padded.index_select(0, neighbours).view(len(neighbours) // 27, 27 * padded.shape[1])


class _GatherProduct(torch.autograd.Function):
    """Being neighbours is mutual, so the backward pass is a gather too, in place of a slow scatter."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, neighbours: Tensor) -> Tensor:
        ctx.save_for_backward(features, weight, neighbours)
        at_once = len(neighbours) if features.is_cuda else 27 * _SITES_IN_CACHE
        padded, matrix = _padded(features), weight.flatten(1).T.contiguous()
        return torch.cat([_gather(padded, some) @ matrix for some in torch.split(neighbours, max(at_once, 1))])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        features, weight, neighbours = ctx.saved_tensors
        gathered = _gather(_padded(gradient.to(weight.dtype)), neighbours)
        mirrored = weight.flip(1).transpose(0, 1)
        weight_gradient = (gathered.T @ features).view_as(mirrored).transpose(0, 1).flip(1)
        return gathered @ mirrored.flatten(0, 1), weight_gradient, None


class StridedConv(_SparseConv):
    """A convolution whose stride equals its kernel, so that each site feeds exactly one output."""

    def with_torch(self, volume: SparseVolume) -> SparseVolume:
        kernel = volume.sites.new_tensor((1, *self.kernel))
        depth, height, width = (side // step for side, step in zip(volume.shape, self.kernel, strict=True))
        sites, rows = distinct_sites(volume.sites // kernel, (depth, height, width), volume.tiles)
        taps, channels = math.prod(self.kernel), volume.features.shape[1]
        slots = rows * taps + flatten_sites(volume.sites % kernel, self.kernel)
        spread = volume.features.new_zeros(len(sites) * taps, channels).index_put((slots,), volume.features)
        features = spread.view(len(sites), taps * channels) @ self.weight.flatten(1).T.to(spread.dtype)
        return SparseVolume(features, sites, (depth, height, width), volume.tiles)

    def _make_twin(self, spconv: Any) -> Any:
        return spconv.SparseConv3d(self.weight.shape[-1], self.weight.shape[0], self.kernel, self.kernel, bias=False)
