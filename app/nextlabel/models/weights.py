"""A trained model as one safetensors file, with its configuration in the header."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from nextlabel.models.config import DetectorConfig
from nextlabel.models.devices import best_device
from nextlabel.models.frame_model import FrameModel
from nextlabel.models.voxelnet import VoxelNet

Model = TypeVar("Model", bound=nn.Module)


def _save(model: nn.Module, config: dict[str, Any], path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    save_file(tensors, path, {"config": json.dumps(config)})


def _load(build: Callable[..., Model], path: Path) -> Model:
    with safe_open(path, "pt") as file:
        model = build(**json.loads(file.metadata()["config"]))
    model.load_state_dict(load_file(path))
    return model.to(best_device()).eval()


def save_detector(network: VoxelNet, path: Path) -> None:
    _save(network, asdict(network.config), path)


def load_detector(path: Path) -> VoxelNet:
    return _load(lambda **config: VoxelNet(DetectorConfig(**config)), path)


def save_frame_model(model: FrameModel, path: Path) -> None:
    _save(model, model.config, path)


def load_frame_model(path: Path) -> FrameModel:
    return _load(FrameModel, path)
