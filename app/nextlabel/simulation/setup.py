"""From a data set and a plan to a simulation that is ready to run."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nextlabel.choices import Scenario
from nextlabel.errors import Conflict, InvalidInput
from nextlabel.formats.dataset import Dataset
from nextlabel.formats.drive_dataset import DriveDataset
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.backbone import load_backbone
from nextlabel.progress import Progress
from nextlabel.selection.registry import DEFAULT, FRAME_INPUTS, TILE_INPUTS, runnable_strategy
from nextlabel.settings import Settings
from nextlabel.simulation.frame_world import FrameWorld
from nextlabel.simulation.replay import FULL, Plan
from nextlabel.simulation.simulate import Simulation, work_folder
from nextlabel.simulation.tile_world import TileWorld


def check_strategies(names: Sequence[str] | None, dataset: Dataset, plan: Plan) -> Sequence[str]:
    """Refuse now what would otherwise fail after the first training."""
    tiles = not isinstance(dataset, DriveDataset)
    if tiles and plan.scenario not in (None, Scenario.POOL):
        raise InvalidInput("Scenarios other than `pool` are for frames.")
    available = TILE_INPUTS if tiles else FRAME_INPUTS
    names = names or ["random", DEFAULT]
    for name in names:
        if name != FULL:
            runnable_strategy(
                name,
                available,
                plan.scenario or Scenario.POOL,
                tiles=tiles,
                hint=f", which {'tiles' if tiles else 'frames'} do not have",
            )
    return names


def prepare(
    dataset: Dataset,
    plan: Plan,
    out: Path,
    backbone_name: str,
    tile_size: float | None,
    report: Progress,
) -> Simulation:
    options = {
        f"--{name.replace('_', '-')}": value for name, value in asdict(plan).items() if name not in ("rounds", "stop")
    }
    setting, cache = {"data set": dataset.fingerprint()} | options, work_folder(out) / "data"
    if isinstance(dataset, DriveDataset):
        backbone = load_backbone(backbone_name, Settings().weights_dir)
        _claim_folder(out, setting | {"backbone": backbone.fingerprint})
        return Simulation(FrameWorld(dataset, backbone, cache, report), plan, out)
    tiling = Tiling.for_sizes([None], tile_size)
    _claim_folder(out, setting | {"--tile-size": tiling.size})
    return Simulation(TileWorld(dataset, tiling, cache, report), plan, out)


def _claim_folder(out: Path, setting: dict[str, Any]) -> None:
    """Resuming is only right when the data and everything that shapes a round are the same."""
    saved = work_folder(out) / "setting.json"
    if saved.exists() and any(work_folder(out).glob("*/*")):
        earlier = json.loads(saved.read_text())
        if changed := [name for name, value in setting.items() if earlier.get(name) != value]:
            raise Conflict(f"{out} holds a simulation with another {', '.join(changed)}. Choose another --out.")
    saved.parent.mkdir(parents=True, exist_ok=True)
    saved.write_text(json.dumps(setting))
