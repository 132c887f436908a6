"""Choosing frames from a camera, one at a time."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from nextlabel.choices import Scenario
from nextlabel.edge.network import Network, frame_inputs
from nextlabel.errors import InvalidInput
from nextlabel.formats.images import Pixels, image_bytes
from nextlabel.geometry.arrays import Floats
from nextlabel.selection.frames import Frames
from nextlabel.selection.one_pass import Pick, Quota
from nextlabel.selection.pool import Options, Pool
from nextlabel.selection.registry import DEFAULT, runnable_strategy
from nextlabel.selection.streaming import open_pass


@dataclass(frozen=True)
class PickedFrame:
    frame: int
    time: float
    score: float
    jpeg: bytes


class Picker:
    """Call `push` with each frame and `finish` at the end. Both return the picks that have become final.

    In `stream` a pick is final at once. In `stream_batch` candidates are held as JPEG, in bounded memory.
    With your own model, give None for `model`, name its `outputs`, and pass them to each `push`.
    """

    def __init__(
        self,
        model: Path | str | None,
        *,
        outputs: Collection[str] = (),
        fraction: float | None = None,
        size: int | None = None,
        strategy: str | None = None,
        scenario: str = "stream_batch",
        expected_frames: int | None = None,
        seed: int = 0,
    ) -> None:
        self.scenario = Scenario.named(scenario)
        if not self.scenario.is_one_pass:
            raise InvalidInput("A device sees each frame once: use the scenario stream or stream_batch.")
        if (size is None) == (fraction is None) or not (size > 0 if size is not None else 0 < (fraction or 0) <= 1):
            raise InvalidInput("Give either a size above 0, or a fraction above 0 and up to 1.")
        self._network = None if model is None else Network(Path(model))
        self.strategy = strategy or DEFAULT
        chosen = runnable_strategy(
            self.strategy, self._network.outputs if self._network else {"times", *outputs}, self.scenario
        )
        self._needs = chosen.needs
        self._pass = open_pass(
            chosen,
            Quota(size, fraction, expected_frames),
            Options(seed=seed, scenario=self.scenario, fill=False),
        )
        self._held: dict[int, tuple[float, bytes]] = {}
        self._next_frame = 0
        self._shapes: dict[str, tuple[int, ...]] = {}

    def push(
        self, image: Image.Image | Pixels, time: float, frame: int | None = None, **outputs: ArrayLike
    ) -> list[PickedFrame]:
        """`image` is upright RGB. `time` is in seconds. Frames are numbered from 0 unless you number them."""
        frame = self._next_frame if frame is None else frame
        if frame < self._next_frame or not math.isfinite(time):
            raise InvalidInput(f"Frame numbers must rise and times be finite, not frame {frame} at {time}.")
        picture = (image if isinstance(image, Image.Image) else Image.fromarray(image)).convert("RGB")
        inputs = frame_inputs(self._network, picture, time, self._needs)
        picks = self._pass.push(
            frame, inputs if self._network else Frames(1, {**inputs.arrays, **self._checked(outputs)})
        )
        self._next_frame = frame + 1
        held = self._pass.held()
        if frame in held or frame in dict(picks):
            self._held[frame] = time, image_bytes(picture, "jpeg")
        return self._release(picks, held)

    def _checked(self, outputs: dict[str, ArrayLike]) -> dict[str, Floats]:
        if missing := self._needs - {"times", *outputs}:
            raise InvalidInput(f"'{self.strategy}' needs {' and '.join(sorted(missing))} with every frame.")
        arrays = {name: np.array(values, float)[None] for name, values in outputs.items()}
        Pool(np.zeros(1, bool), arrays).check()
        for name, values in arrays.items():
            if self._shapes.setdefault(name, values.shape) != values.shape:
                raise InvalidInput(f"{name} must keep its shape, {self._shapes[name][1:]}, from frame to frame.")
        return arrays

    def finish(self) -> list[PickedFrame]:
        return self._release(self._pass.finish(), set())

    def _release(self, picks: list[Pick], held: set[int]) -> list[PickedFrame]:
        final = [
            PickedFrame(frame, self._held[frame][0], score, self._held[frame][1]) for frame, score in sorted(picks)
        ]
        for frame in self._held.keys() - held:
            del self._held[frame]
        return final
