"""Real inputs that several benchmarks share. They are made once and kept."""

from pathlib import Path

import numpy as np

from benchmarks.measure import Setup
from nextlabel.formats.bundle import Bundle
from nextlabel.formats.cloud_dataset import read_cloud_dataset
from nextlabel.formats.drive_dataset import read_drive_dataset
from nextlabel.formats.predictions import Predictions
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.backbone import load_backbone
from nextlabel.selection.pool import INPUTS
from nextlabel.simulation.frame_world import FrameWorld
from nextlabel.simulation.tile_world import TileWorld
from nextlabel.simulation.world import Training, World


def _trained(world: World, folder: Path, steps: int | None) -> None:
    rows = np.random.default_rng(0).permutation(world.size)[:1000]
    world.retrain(rows, Training(0, steps, 1, 1, INPUTS, folder, folder / "none", lambda done: None))


def street_model(setup: Setup) -> Path:
    """A folder with a detector that was trained on 1,000 random tiles, and its outputs. The clouds lie beside it."""
    folder = setup.cache / "street" / "model"
    if not (folder / "predictions.csv").exists():
        dataset = read_cloud_dataset(setup.data / "street")
        _trained(TileWorld(dataset, Tiling(), folder.parent / "clouds", lambda done: None), folder, 1000)
    return folder


def street_outputs(setup: Setup) -> Predictions:
    return Predictions.of(Bundle(street_model(setup)))


def signs_outputs(setup: Setup) -> Predictions:
    folder = setup.cache / "signs" / "model"
    if not (folder / "predictions.csv").exists():
        dataset, backbone = read_drive_dataset(setup.data / "signs"), load_backbone("resnet18", None)
        _trained(FrameWorld(dataset, backbone, folder.parent / "features", lambda done: None), folder, None)
    return Predictions.of(Bundle(folder))
