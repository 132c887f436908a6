"""Training the detector. One rule serves the service and every simulated strategy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_swa_avg_fn

from nextlabel.errors import Conflict
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.augmentation import Augmenter, View
from nextlabel.models.config import DetectorConfig, cells_for
from nextlabel.models.detector import Detector
from nextlabel.models.devices import BatchSize, best_device
from nextlabel.models.inputs import CloudLabels, batch_points, load_examples
from nextlabel.models.lessons import Notebook
from nextlabel.models.loss import detection_loss
from nextlabel.models.refiner import CROPS_PER_STEP, lesson_order
from nextlabel.progress import Progress, counting

_CELLS_PER_STEP = 16 * 32 * 32
_EMPTY_ODDS = 0.1
_LEARNING_RATE = 0.005
_WEIGHT_DECAY = 0.05
_AVERAGED_SHARE = 0.15
_STEPS_BETWEEN_AVERAGES = 5
_REAL_SHARE, _NOTED_STEPS = 0.22, 700
_REFINER_COST = 0.15  # of a step of the first stage
_MAX_REFINER_STEPS = 4000
_WARM_CREDIT, _WARM_FLOOR = 0.8, 0.25
_Step = tuple[Callable[[Any], Tensor], Any]  # the loss of any part of a batch, and that batch


@dataclass(frozen=True)
class TrainingOptions:
    """None means: derive it from the labels."""

    class_sizes: Sequence[Sequence[float] | None]
    voxel_size: float | None = None
    max_height: float | None = None
    steps: int | None = None
    effort: float = 1  # times the usual steps
    ensemble: int = 1
    seed: int = 0


def train_detector(
    clouds: Sequence[CloudLabels],
    tiling: Tiling,
    options: TrainingOptions,
    report: Progress,
    previous: Detector | None = None,
) -> Detector:
    """It goes on from `previous`, where that fits. `report` is called with the share of the work that is done."""
    rng = np.random.default_rng(options.seed)
    examples = load_examples(clouds, cells_for(tiling.size, options.class_sizes, options.voxel_size), rng)
    if not examples:
        raise Conflict("There is nothing to train on: no tile of the pool is labelled.")
    inside = [each.objects[tiling.holds(each.objects.boxes) & ~each.objects.ignore] for each in examples]
    config = DetectorConfig.fit(
        tiling.size, options.class_sizes, Objects.join(inside), options.voxel_size, options.max_height
    )
    torch.manual_seed(options.seed)
    config = replace(config, ensemble=options.ensemble)
    detector = previous if previous and previous.config.suits(config) else Detector(config).to(best_device())
    config, due = (
        detector.config,
        options.steps or round(options.effort * default_steps([len(objects) for objects in inside])),
    )
    steps = options.steps or round(max(due - _WARM_CREDIT * int(detector.steps), _WARM_FLOOR * due))
    detector.steps.fill_(due)
    augment, notebook = Augmenter(config, examples, rng), Notebook(config, rng)
    odds, real_steps = sampling_odds(inside, config.classes), round(_REAL_SHARE * steps)
    tiles_per_step = min(max(_CELLS_PER_STEP // config.cells**2, 2), 16)
    refiner_steps = min(steps, _MAX_REFINER_STEPS)
    advance = counting(steps * config.ensemble + refiner_steps * _REFINER_COST, report)

    def proposal_loss(network: nn.Module, noted: bool, views: Sequence[View]) -> Tensor:
        maps = network(*batch_points([view.points for view in views], detector.device))
        if noted:
            notebook.note(maps, views)
        return detection_loss(config, maps, views)

    def proposal_steps(network: nn.Module) -> Iterator[_Step]:
        # Pasted objects look a little wrong, so the last steps go without, and only they teach the refiner.
        with_paste = rng.choice(len(examples), (steps - real_steps, tiles_per_step), p=odds)
        without = rng.choice(len(examples), (real_steps, tiles_per_step), p=odds**0.7 / (odds**0.7).sum())
        for left, batch in zip(range(steps - 1, -1, -1), [*with_paste, *without], strict=True):
            views = [augment(examples[index], paste=left >= real_steps) for index in batch]
            yield partial(proposal_loss, network, left < min(real_steps, _NOTED_STEPS // config.ensemble)), views
            advance(1)

    def refining_steps() -> Iterator[_Step]:
        if lessons := notebook.lessons():
            for rows in lesson_order(lessons, refiner_steps, rng):
                yield partial(detector.refiner.loss, lessons, rng), rows
                advance(_REFINER_COST)

    for member in detector.members:
        _descend(member, proposal_steps(member), steps, BatchSize(tiles_per_step))
    _descend(detector.refiner, refining_steps(), refiner_steps, BatchSize(CROPS_PER_STEP))
    return detector.eval()


def _backward(network: nn.Module, loss_of: Callable[[Any], Tensor], batch: Any, at_once: int) -> None:
    """A batch that does not fit is summed from parts, so that a small GPU trains on as much as a large one."""
    network.zero_grad()
    for part in (batch[start : start + at_once] for start in range(0, len(batch), at_once)):
        (loss_of(part) * (len(part) / len(batch))).backward()  # type: ignore[no-untyped-call]


def _descend(network: nn.Module, batches: Iterable[_Step], steps: int, at_once: BatchSize) -> None:
    """Adam with L2, ending on the average of the last weights."""
    network.train()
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
    # Its default on CUDA cannot average batch norm's whole-number counters.
    averaged = AveragedModel(network, avg_fn=get_swa_avg_fn(), use_buffers=True)  # type: ignore[no-untyped-call]
    for step, (loss_of, batch) in enumerate(batches, start=1):
        at_once.run(partial(_backward, network, loss_of, batch))
        optimiser.step()
        schedule.step()
        if step >= (1 - _AVERAGED_SHARE) * steps and (steps - step) % _STEPS_BETWEEN_AVERAGES == 0:
            averaged.update_parameters(network)
    network.load_state_dict(averaged.module.state_dict())


def default_steps(objects_per_tile: Sequence[int]) -> int:
    """Training grows with the labels, so that a large set is not left undertrained.

    A crowded tile shows all of its objects in one step, so it earns no more than a few.
    """
    objects = min(sum(objects_per_tile), 3 * sum(map(bool, objects_per_tile)))
    return int(min(50 + round(25 * objects**0.78), 20_000))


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
