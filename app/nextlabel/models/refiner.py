"""The detector's second stage: a point network that takes another look at each proposed box."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from nextlabel.geometry.arrays import Floats, Ints, rotate
from nextlabel.geometry.boxes import iou_3d
from nextlabel.models.config import DetectorConfig
from nextlabel.models.crops import Crops, corrected, corrections, units_of
from nextlabel.models.devices import fast_precision

PASSES = 10
_WIDTH = 128
_DROPOUT = 0.15
CROPS_PER_STEP = 64
_JITTER = np.array([0.09, 0.055, 0.05, 0.05, 0.05, 0.05, 0.1])  # of each of `crops.corrections`
_ERROR_WEIGHTS = [1.35, 1.35, 0.75, 1, 1, 1, 0.5]


@dataclass(frozen=True)
class Lessons:
    """Proposals, and the objects that they were near."""

    crops: Crops
    classes: Ints  # the number of classes stands for background
    targets: Floats  # (n, 7)


class Refiner(nn.Module):
    masks: Tensor

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.config = config
        self.each_point = nn.Sequential(nn.Linear(7, 32), nn.ReLU(), nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 96))
        self.whole = nn.Sequential(
            *(nn.Linear(96 + 5, _WIDTH), nn.BatchNorm1d(_WIDTH), nn.ReLU()),
            *(nn.Linear(_WIDTH, _WIDTH), nn.BatchNorm1d(_WIDTH), nn.ReLU()),
        )
        self.head = nn.Linear(_WIDTH, config.classes + 1 + 7)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias.zero_()
        # Every detection gets the same masks, as BatchBALD requires, and scoring stays repeatable.
        self.register_buffer("masks", nn.functional.dropout(torch.ones(PASSES, _WIDTH), _DROPOUT))

    def describe(self, crops: Crops) -> Tensor:
        boxes, as_tensor = crops.boxes, self.masks.new_tensor
        points = as_tensor(crops.points)
        half = as_tensor(boxes[:, None, 3:6] / units_of(boxes)[:, None] / 2)
        place, filled = points[..., :3], points[..., 4:]
        with fast_precision(points.device):
            encoded = self.each_point(torch.cat([2.5 * place, 2.5 * (place.abs() - half), points[..., 3:4]], dim=2))
        pooled = (encoded * filled.to(encoded.dtype)).max(dim=1).values.float().relu()
        facts = [
            np.log(boxes[:, 3:6] / self.config.typical_size),
            (boxes[:, 2:3] / boxes[:, 5:6]).clip(-3, 3),
            np.log1p(crops.points[..., 4].sum(axis=1, keepdims=True)) / 2,
        ]
        described: Tensor = self.whole(torch.cat([pooled, as_tensor(np.hstack(facts))], dim=1))
        return described

    def forward(self, crops: Crops) -> Floats:
        """Probabilities and then `corrections`, as (n, 1 + PASSES, ...): without dropout, and then with it."""
        masks = torch.cat([torch.ones_like(self.masks[:1]), self.masks])
        signs = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
        outputs = self.head(self.describe(Crops.join([crops.mirrored(each) for each in signs]))[:, None] * masks)
        outputs = outputs.unflatten(0, (len(signs), -1))
        outputs[..., -7:] *= masks.new_tensor(_mirroring(signs))[:, None, None]
        total = outputs.mean(dim=0)
        return torch.cat([total[..., :-7].softmax(dim=2), total[..., -7:]], dim=2).cpu().numpy()

    def loss(self, lessons: Lessons, rng: np.random.Generator, rows: Ints) -> Tensor:
        """As in the first stage, the probability to learn rises with the IoU of the corrected box."""
        crops, wanted = _shaken(lessons.crops[rows], lessons.targets[rows], rng)
        outputs = self.head(nn.functional.dropout(self.describe(crops), _DROPOUT))
        changes, classes = outputs[:, -7:], lessons.classes[rows]
        real = classes < self.config.classes
        fit = iou_3d(corrected(crops.boxes, changes.detach().cpu().numpy()), corrected(crops.boxes, wanted))
        quality = outputs.new_tensor((2 * fit - 0.3).clip(0, 1) * real)
        log_probabilities = outputs[:, :-7].log_softmax(dim=1)
        log_class = log_probabilities[np.arange(len(rows)), classes]
        errors = (changes - outputs.new_tensor(wanted)).abs() @ outputs.new_tensor(_ERROR_WEIGHTS)
        losses = errors * outputs.new_tensor(real) - quality * log_class - (1 - quality) * log_probabilities[:, -1]
        loss: Tensor = losses.mean()
        return loss


def _mirroring(signs: Floats) -> Floats:
    """What multiplying x and y by (n, 2) signs does to each of `crops.corrections`."""
    return np.column_stack([signs, np.ones((len(signs), 4)), signs.prod(axis=1)])


def lesson_order(lessons: Lessons, steps: int, rng: np.random.Generator) -> Ints:
    """(steps, crops) rows, in which rare classes come up more than their share."""
    odds = np.bincount(lessons.classes)[lessons.classes] ** -0.5
    return rng.choice(len(odds), (steps, CROPS_PER_STEP), p=odds / odds.sum())


def _shaken(crops: Crops, targets: Floats, rng: np.random.Generator) -> tuple[Crops, Floats]:
    """The crops of slightly other boxes, thinned and mirrored, and the corrections that they need."""
    count = len(crops)
    nudge = rng.normal(0, _JITTER, (count, 7))
    boxes = corrected(crops.boxes, nudge)
    points = crops.points.copy()
    points[..., :3] -= nudge[:, None, :3]
    points[..., :2] = rotate(points[..., :2], -nudge[:, 6:].astype(np.float32))
    points[..., :3] *= (units_of(crops.boxes) / units_of(boxes))[:, None]
    points[..., 4] *= rng.random(points.shape[:2]) > rng.uniform(0, 0.4, (count, 1))
    signs = rng.choice([-1.0, 1.0], (count, 2))
    wanted = corrections(boxes, targets) * _mirroring(signs)
    return Crops(points, boxes).mirrored(signs), wanted
