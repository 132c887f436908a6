"""A frozen, pretrained ResNet-18 or -34 that turns frames into features."""

import hashlib
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from nextlabel.errors import Conflict, InvalidInput
from nextlabel.geometry.arrays import Floats
from nextlabel.models.devices import BatchSize, best_device, fast_precision
from nextlabel.models.folding import fold_batch_norms

STAGE_WIDTHS = (64, 128, 256, 512)
_BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}
_REPOSITORY = "timm/{}.tv_in1k"  # torchvision's ImageNet weights, as in the paper
_FRAMES_PER_BATCH = 16


class _Block(nn.Module):
    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        stride = 1 if in_channels == channels else 2
        self.conv1 = nn.Conv2d(in_channels, channels, 3, stride, 1, bias=False)
        self.bn1: nn.Module = nn.BatchNorm2d(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, 1, 1, bias=False)
        self.bn2: nn.Module = nn.BatchNorm2d(channels)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(in_channels, channels, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(channels))

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu_()))
        return change.add_(self.downsample(maps)).relu_()


class Backbone(nn.Module):
    """Its parameters are named as in torchvision and timm."""

    fingerprint = ""  # of the weights, so that features from other weights are never mixed in

    def __init__(self, name: str) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        for stage, (blocks, width) in enumerate(zip(_BLOCKS[name], STAGE_WIDTHS, strict=True)):
            inputs = [STAGE_WIDTHS[max(stage - 1, 0)], *[width] * (blocks - 1)]
            self.add_module(f"layer{stage + 1}", nn.Sequential(*(_Block(each, width) for each in inputs)))

    def forward(self, pixels: Tensor) -> Tensor:
        """(n, height, width, 3) bytes to the mean of each stage's maps, side by side."""
        images = pixels.float()
        images = (images - images.new_tensor([123.675, 116.28, 103.53])) / images.new_tensor([58.395, 57.12, 57.375])
        maps = nn.functional.max_pool2d(self.bn1(self.conv1(images.permute(0, 3, 1, 2))).relu_(), 3, 2, 1)
        means = []
        for stage in range(len(STAGE_WIDTHS)):
            maps = self.get_submodule(f"layer{stage + 1}")(maps)
            means.append(maps.mean(dim=(2, 3)).float())
        return torch.cat(means, dim=1)


@lru_cache(maxsize=2)
def load_backbone(name: str, folder: Path | None) -> Backbone:
    """From `folder` if one is given, and otherwise from Hugging Face. Never with random weights."""
    if name not in _BLOCKS:
        raise InvalidInput(f"Unknown backbone '{name}'. Choose from: {', '.join(_BLOCKS)}.")
    repository = _REPOSITORY.format(name)
    advice = (
        f"Download model.safetensors from https://huggingface.co/{repository}, save it in a folder as "
        f"{name}.safetensors, and set NEXTLABEL_WEIGHTS_DIR to that folder."
    )
    if folder:
        candidates = (folder / f"{name}.safetensors", folder / "model.safetensors")
        path = next((each for each in candidates if each.is_file()), None)
        if path is None:
            raise Conflict(f"NEXTLABEL_WEIGHTS_DIR holds no weights for {name}. {advice}")
    else:
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(repository, "model.safetensors"))
        except Exception as error:  # the hub raises its own errors and those of its HTTP library
            raise Conflict(
                f"The weights for {name} could not be downloaded ({type(error).__name__}). {advice}"
            ) from error
    backbone = Backbone(name)
    try:
        backbone.load_state_dict({key: value for key, value in load_file(path).items() if not key.startswith("fc.")})
    except (SafetensorError, RuntimeError) as error:
        raise Conflict(f"{path.name} does not hold {name} in torchvision's or timm's layout. {advice}") from error
    backbone.fingerprint = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    fold_batch_norms(backbone.requires_grad_(False))
    return backbone.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


@torch.no_grad()
def frame_features(backbone: Backbone, frames: Iterable[NDArray[np.uint8]], advance: Callable[[int], None]) -> Floats:
    """(n, 960) features of frames that `formats.images.network_pixels` made."""
    device = backbone.conv1.weight.device
    batches = BatchSize.for_scoring(device, _FRAMES_PER_BATCH)

    def embed(batch: list[NDArray[np.uint8]]) -> Floats:
        features: Floats = backbone(torch.from_numpy(np.stack(batch)).to(device)).cpu().numpy()
        advance(len(batch))
        return features

    with fast_precision(device):
        rows = (row for _, alike in groupby(frames, key=np.shape) for row in batches.map(embed, alike))
        return np.fromiter(rows, np.dtype((np.float32, sum(STAGE_WIDTHS))))
