"""The stream paper's classifier head and loss-prediction module, on frozen features."""

import numpy as np
import torch
from torch import Tensor, nn

from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.models.backbone import STAGE_WIDTHS
from nextlabel.models.devices import fast_precision
from nextlabel.progress import Progress

EMBEDDING_WIDTH = 128
_HIDDEN_WIDTH = 256
_DROPOUT = 0.3
_PASSES = 10
_FRAMES_PER_STEP = 128
_RANKING_MARGIN = 1.0


class FrameHead(nn.Module):
    mean: Tensor
    deviation: Tensor
    masks: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self._widths = [STAGE_WIDTHS[-1], _HIDDEN_WIDTH, EMBEDDING_WIDTH]
        self.layers = nn.ModuleList(map(nn.Linear, self._widths, [*self._widths[1:], classes]))
        self.stages = nn.ModuleList(nn.Linear(width, EMBEDDING_WIDTH) for width in STAGE_WIDTHS)
        self.loss = nn.Linear(len(STAGE_WIDTHS) * EMBEDDING_WIDTH, 1)
        self.register_buffer("mean", torch.zeros(sum(STAGE_WIDTHS)))
        self.register_buffer("deviation", torch.ones(sum(STAGE_WIDTHS)))
        # Every frame gets the same dropout masks, as BatchBALD requires, on the server and on a device.
        self.register_buffer("masks", self._random_masks(_PASSES))

    def _random_masks(self, count: int) -> Tensor:
        return (torch.rand(count, sum(self._widths), device=self.mean.device) >= _DROPOUT) / (1 - _DROPOUT)

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.deviation

    def classify(self, standard: Tensor, masks: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The logits, and the last hidden layer."""
        outputs = standard[..., -STAGE_WIDTHS[-1] :]
        pieces = [None] * len(self.layers) if masks is None else torch.split(masks, self._widths, dim=-1)
        for index, (layer, mask) in enumerate(zip(self.layers, pieces, strict=True)):
            hidden = outputs.relu() if index else outputs
            outputs = layer(hidden if mask is None else hidden * mask)
        return outputs, hidden

    def predict_loss(self, standard: Tensor) -> Tensor:
        """Yoo and Kweon (2019): it reads every stage of the backbone."""
        pieces = zip(self.stages, torch.split(standard, list(STAGE_WIDTHS), dim=1), strict=True)
        predicted: Tensor = self.loss(torch.cat([stage(piece).relu() for stage, piece in pieces], dim=1))
        return predicted[:, 0]

    def forward(self, features: Tensor, passes: bool = True) -> dict[str, Tensor]:
        """Named as in `selection.pool.Pool`."""
        standard = self.standardise(features)
        logits, embeddings = self.classify(standard)
        outputs = {
            "probabilities": logits.softmax(dim=1),
            "embeddings": embeddings,
            "losses": self.predict_loss(standard),
        }
        outputs["features"] = features[:, -STAGE_WIDTHS[-1] :].half()
        if passes:
            outputs["passes"] = self.classify(standard[:, None], self.masks)[0].softmax(dim=2)
        return outputs

    def fit(
        self,
        features: Tensor,
        labels: Ints,
        weights: Floats,
        steps: int | None,
        report: Progress,
        *,
        with_losses: bool = True,
    ) -> None:
        steps = steps or min(round(20 * float(weights.sum()) ** 0.5) + 100, 20_000)
        self.mean.copy_(features.mean(dim=0))
        # One scale a stage keeps the channels' relative sizes, and works from a single frame.
        pieces = torch.split(features, list(STAGE_WIDTHS), dim=1)
        self.deviation.copy_(torch.cat([piece.std().clamp(min=1e-3).expand(piece.shape[1]) for piece in pieces]))
        standard, targets = (self.standardise(features), torch.from_numpy(labels.astype(np.int64)).to(features.device))
        optimiser = torch.optim.AdamW(self.parameters(), 1e-3, weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 20, 1 - step / steps))
        masks = self._random_masks(4096)
        batches = torch.multinomial(torch.from_numpy(weights), steps * _FRAMES_PER_STEP, True).view(steps, -1)
        for step, batch in enumerate(batches.to(features.device)):
            seen, dropped = standard.index_select(0, batch), int(torch.randint(len(masks) - _FRAMES_PER_STEP, ()))
            with fast_precision(features.device):
                logits, _ = self.classify(seen, masks[dropped : dropped + _FRAMES_PER_STEP])
                losses = nn.functional.cross_entropy(logits.float(), targets[batch], reduction="none")
                loss = losses.mean() + (ranking_loss(self.predict_loss(seen), losses.detach()) if with_losses else 0)
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
            report((step + 1) / steps)


def ranking_loss(predicted: Tensor, actual: Tensor) -> Tensor:
    """A hinge on pairs: the frame with the higher loss should be predicted higher, by a margin."""
    order = (actual - actual.flip(0)).sign()
    return (_RANKING_MARGIN - order * (predicted - predicted.flip(0))).relu().mean()
