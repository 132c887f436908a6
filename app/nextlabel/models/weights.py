"""A trained model as one safetensors file, with its configuration in the header."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from nextlabel.errors import InvalidInput
from nextlabel.models.config import DetectorConfig
from nextlabel.models.detector import Detector
from nextlabel.models.devices import best_device
from nextlabel.models.frame_model import FrameModel

Model = TypeVar("Model", bound=nn.Module)


def _save(model: nn.Module, config: dict[str, Any], path: Path, about: Mapping[str, Any]) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    save_file(tensors, path, {"config": json.dumps(config), "about": json.dumps(about)})


def _load(build: Callable[..., Model], path: Path) -> Model:
    with safe_open(path, "pt") as file:
        model = build(**json.loads(file.metadata()["config"]))
    model.load_state_dict(load_file(path))
    return model.to(best_device()).eval()


def read_about(path: Path) -> dict[str, Any]:
    """The project's classes, and its tiling or backbone."""
    try:
        with safe_open(path, "pt") as file:
            return dict(json.loads(file.metadata()["about"]))
    except (SafetensorError, KeyError, TypeError) as error:
        raise InvalidInput(
            f"{path.name} is not a whole nextlabel model. Download one from /api/v1/projects/<id>/model.safetensors."
        ) from error


def save_detector(network: Detector, path: Path, about: Mapping[str, Any] = {}) -> None:
    _save(network, asdict(network.config), path, about)


def load_detector(path: Path) -> Detector:
    return _load(lambda **config: Detector(DetectorConfig(**config)), path)


def save_frame_model(model: FrameModel, path: Path, about: Mapping[str, Any] = {}) -> None:
    _save(model, model.config, path, about)


def load_frame_model(path: Path) -> FrameModel:
    return _load(FrameModel, path)
