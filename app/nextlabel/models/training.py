"""Training the detector from scratch. One rule serves the service and every simulated strategy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel

from nextlabel.errors import Conflict
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.augmentation import Augmenter
from nextlabel.models.config import DetectorConfig
from nextlabel.models.devices import best_device
from nextlabel.models.inputs import CloudLabels, batch_points, load_examples
from nextlabel.models.loss import detection_loss
from nextlabel.models.voxelnet import VoxelNet

_TILES_PER_STEP = 16
_EMPTY_ODDS = 0.1
_LEARNING_RATE = 0.005
_WEIGHT_DECAY = 0.05
_AVERAGED_SHARE = 0.15
_STEPS_BETWEEN_AVERAGES = 5


@dataclass(frozen=True)
class TrainingOptions:
    """None means: derive it from the labels."""

    class_sizes: Sequence[Sequence[float] | None]
    voxel_size: float | None = None
    max_height: float | None = None
    steps: int | None = None
    seed: int = 0


def train_detector(
    clouds: Sequence[CloudLabels], tiling: Tiling, options: TrainingOptions, report: Callable[[float], None]
) -> VoxelNet:
    """`report` is called with the share of the work that is done."""
    rng = np.random.default_rng(options.seed)
    examples = load_examples(clouds, rng)
    if not examples:
        raise Conflict("There is nothing to train on: no tile of the pool is labelled.")
    inside = [each.objects[tiling.holds(each.objects.boxes) & ~each.objects.ignore] for each in examples]
    config = DetectorConfig.fit(
        tiling.size, options.class_sizes, Objects.join(inside), options.voxel_size, options.max_height
    )
    steps = options.steps or default_steps([len(objects) for objects in inside])
    torch.manual_seed(options.seed)
    device = best_device()
    network = VoxelNet(config).to(device)
    augment = Augmenter(config, examples, rng)
    order = rng.choice(len(examples), (steps, _TILES_PER_STEP), p=sampling_odds(inside, config.classes))

    optimiser = torch.optim.AdamW(
        [
            {"params": [each for each in network.parameters() if each.ndim > 1], "weight_decay": _WEIGHT_DECAY},
            {"params": [each for each in network.parameters() if each.ndim <= 1], "weight_decay": 0.0},
        ],
        _LEARNING_RATE,
        betas=(0.9, 0.99),
        fused=True,
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _rate(step / steps))
    averaged = AveragedModel(network, use_buffers=True)
    for step, batch in enumerate(order, start=1):
        views = [augment(examples[index]) for index in batch]
        loss = detection_loss(config, network(*batch_points([view.points for view in views], device)), views)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
        if step >= (1 - _AVERAGED_SHARE) * steps and (steps - step) % _STEPS_BETWEEN_AVERAGES == 0:
            averaged.update_parameters(network)
        report(step / steps)
    network.load_state_dict(averaged.module.state_dict())
    return network.eval()


def default_steps(objects_per_tile: Sequence[int]) -> int:
    """Training grows with the labels, so that a large set is not left undertrained.

    A crowded tile shows all of its objects in one step, so it earns no more than a few.
    """
    objects = min(sum(objects_per_tile), 3 * sum(map(bool, objects_per_tile)))
    return int(min(50 + round(30 * objects**0.78), 20_000))


def _rate(done: float) -> float:
    """Warm up, then fall to a low constant rate over which the weights are averaged."""
    falling = min(done / (1 - _AVERAGED_SHARE), 1)
    return min(0.05 + done / 0.08, 1) * (1 - 0.9 * falling)


def sampling_odds(inside: Sequence[Objects], classes: int) -> Floats:
    """Weighted sampling: a tile comes up more often the rarer its rarest class is.

    Nine in ten empty tiles are left out of any pass over the data. Dropping the same ones for good, as the
    paper does, wastes paid background and overfits long runs.
    """
    present = np.array([np.bincount(objects.classes, minlength=classes) > 0 for objects in inside])
    tiles_with_class = np.maximum(present.sum(axis=0), 1)
    rarity = (tiles_with_class.max() / tiles_with_class) ** 0.25
    odds = np.maximum((present * rarity).max(axis=1), _EMPTY_ODDS)
    return np.asarray(odds / odds.sum())
