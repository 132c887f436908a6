"""Everything that is retrained for frames. It reads cached features, so that takes seconds."""

import json
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from nextlabel.errors import Conflict
from nextlabel.evaluation.accuracy import accuracy
from nextlabel.evaluation.score import Score
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.models.backbone import STAGE_WIDTHS, Backbone
from nextlabel.models.devices import best_device
from nextlabel.models.frame_head import FrameHead
from nextlabel.models.pool_samplers import AdversarialSampler, GraphSampler
from nextlabel.models.spreading import spread_labels
from nextlabel.progress import Progress

SAMPLED_OUTPUTS = ("graph_embeddings", "vaal_scores", "ta_vaal_scores")
OUTPUTS = ("passes", "losses", *SAMPLED_OUTPUTS)  # those that cost time, and can be left out
_MAX_SPREAD = 200_000
_SAMPLER_FRAMES = 2000  # of each kind, labelled and not
_FRAMES_PER_BLOCK = 4096


@dataclass(frozen=True)
class DriveLabels:
    features: Floats  # (frames, 960)
    times: Floats
    labels: Ints  # class indices, and -1 where there is none


class FrameModel(nn.Module):
    def __init__(self, classes: int, samplers: Sequence[str], backbone: str) -> None:
        """`backbone` is the fingerprint of the weights that made its features."""
        super().__init__()
        self.config = {"classes": classes, "samplers": list(samplers), "backbone": backbone}
        self.head = FrameHead(classes)
        self.samplers = nn.ModuleDict(
            {
                name: GraphSampler()
                if name == "graph_embeddings"
                else AdversarialSampler(task_aware=name == "ta_vaal_scores")
                for name in samplers
            }
        )

    def _sampler_inputs(self, name: str, features: Tensor, outputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        if name == "graph_embeddings":
            return (outputs["embeddings"],)
        return self.head.standardise(features)[:, -STAGE_WIDTHS[-1] :], outputs["losses"]

    def fit_samplers(self, features: Tensor, labelled: Tensor) -> None:
        with torch.no_grad():
            outputs = self.head(features)
        for name, sampler in self.samplers.items():
            sampler.fit(*self._sampler_inputs(name, features, outputs), labelled)  # type: ignore[operator]

    @torch.no_grad()
    def predict(self, features: Floats, wanted: Collection[str] = OUTPUTS) -> Iterator[dict[str, NDArray[Any]]]:
        """A drive's part of a bundle, less its times."""
        for start in range(0, len(features), _FRAMES_PER_BLOCK):
            block = self.head.mean.new_tensor(features[start : start + _FRAMES_PER_BLOCK])
            outputs = self.head(block, passes="passes" in wanted)
            outputs |= {name: each(*self._sampler_inputs(name, block, outputs)) for name, each in self.samplers.items()}
            yield {name: values.cpu().numpy() for name, values in outputs.items()}

    def probabilities(self, features: Floats) -> Floats:
        return np.concatenate([block["probabilities"] for block in self.predict(features, ())])

    def evaluate(self, drives: Sequence[DriveLabels], classes: Sequence[str]) -> tuple[Score, list[Floats]]:
        """The accuracy on the drives' labelled frames, and each drive's probabilities."""
        probabilities = [self.probabilities(drive.features) for drive in drives]
        predicted = np.concatenate([np.empty(0, np.intp), *(each.argmax(axis=1) for each in probabilities)])
        labels = np.concatenate([np.empty(0, np.intp), *(drive.labels for drive in drives)])
        return accuracy(predicted[labels >= 0], labels[labels >= 0], classes), probabilities


def train_frame_model(
    drives: Sequence[DriveLabels],
    classes: int,
    backbone: str,
    *,
    steps: int | None,
    seed: int,
    report: Progress,
    outputs: Collection[str] = OUTPUTS,
) -> FrameModel:
    """From scratch. Parts that give none of `outputs` are not trained, which leaves the classifier the same."""
    if not any((drive.labels >= 0).any() for drive in drives):
        raise Conflict("There is nothing to train on: no frame of the pool is labelled.")
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    head = FrameHead(classes).to(best_device())
    known = np.concatenate([drive.features[drive.labels >= 0] for drive in drives])
    features, labels, weights = _lessons(drives, rng)
    with_losses = not {"losses", "ta_vaal_scores"}.isdisjoint(outputs)
    head.fit(head.mean.new_tensor(features), labels, weights, steps, report, with_losses=with_losses)

    model = FrameModel(classes, [name for name in SAMPLED_OUTPUTS if name in outputs], backbone).to(best_device())
    model.head = head
    share = _SAMPLER_FRAMES / max(sum(int((drive.labels < 0).sum()) for drive in drives), 1)
    unknown = [drive.features[(drive.labels < 0) & (rng.random(len(drive.labels)) < share)] for drive in drives]
    known = known[rng.permutation(len(known))[:_SAMPLER_FRAMES]]
    both = head.mean.new_tensor(np.concatenate([known, *unknown]))
    model.fit_samplers(both, torch.arange(len(both), device=both.device) < len(known))
    return model.eval()


def _lessons(drives: Sequence[DriveLabels], rng: np.random.Generator) -> tuple[Floats, Ints, Floats]:
    """The labelled frames and their neighbours, of which a bounded sample stands for all."""
    spread = [spread_labels(drive.features[:, -STAGE_WIDTHS[-1] :], drive.times, drive.labels) for drive in drives]
    share = min(_MAX_SPREAD / sum(len(rows) for rows, _, _ in spread), 1)
    parts = []
    for drive, (rows, labels, weights) in zip(drives, spread, strict=True):
        drawn = drive.labels[rows] >= 0
        kept = drawn | (rng.random(len(rows)) < share)
        parts.append((drive.features[rows[kept]], labels[kept], np.where(drawn, weights, weights / share)[kept]))
    features, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    return features, labels, weights


def export_onnx(backbone: Backbone, head: FrameHead, path: Path, description: dict[str, Any]) -> None:
    """One file for a device: (n, height, width, 3) bytes in, the head's outputs out."""
    import onnx

    whole = nn.Sequential(backbone, head).eval()
    pixels = torch.zeros(1, 64, 64, 3, dtype=torch.uint8, device=head.mean.device)
    names = list(whole(pixels))
    axes = {"pixels": {0: "frames", 1: "height", 2: "width"}} | {name: {0: "frames"} for name in names}
    with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, but ten times quicker
        torch.onnx.export(
            whole, (pixels,), path, input_names=["pixels"], output_names=names, dynamic_axes=axes, dynamo=False
        )
    exported = onnx.load(path)
    onnx.helper.set_model_props(exported, {"nextlabel": json.dumps(description)})
    onnx.save(exported, path, "protobuf")
