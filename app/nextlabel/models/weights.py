"""A trained detector as one safetensors file, with its configuration in the header."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file

from nextlabel.models.config import DetectorConfig
from nextlabel.models.devices import best_device
from nextlabel.models.voxelnet import VoxelNet


def save_detector(network: VoxelNet, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    save_file(tensors, path, {"config": json.dumps(asdict(network.config))})


def load_detector(path: Path) -> VoxelNet:
    with safe_open(path, "pt") as file:
        network = VoxelNet(DetectorConfig(**json.loads(file.metadata()["config"])))
    network.load_state_dict(load_file(path))
    return network.to(best_device()).eval()
