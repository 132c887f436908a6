"""Choosing frames from a camera, one at a time."""

import math
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from nextlabel.edge.network import Network, frame_inputs
from nextlabel.errors import InvalidInput
from nextlabel.formats.images import Pixels, image_bytes
from nextlabel.selection.one_pass import Pick, Quota
from nextlabel.selection.pool import Options, Scenario
from nextlabel.selection.registry import default_strategy, runnable_strategy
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
    """

    def __init__(
        self,
        model: Path | str,
        *,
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
        self._network = Network(Path(model))
        self.strategy = strategy or default_strategy(self._network.outputs, self.scenario)
        chosen = runnable_strategy(self.strategy, self._network.outputs, self.scenario)
        self._needs = chosen.needs
        self._pass = open_pass(
            chosen, Quota(size, fraction, expected_frames), Options(seed=seed, scenario=self.scenario)
        )
        self._held: dict[int, tuple[float, bytes]] = {}
        self._next_frame = 0

    def push(self, image: Image.Image | Pixels, time: float, frame: int | None = None) -> list[PickedFrame]:
        """`image` is upright RGB. `time` is in seconds. Frames are numbered from 0 unless you number them."""
        frame = self._next_frame if frame is None else frame
        if frame < self._next_frame or not math.isfinite(time):
            raise InvalidInput(f"Frame numbers must rise and times be finite, not frame {frame} at {time}.")
        picture = (image if isinstance(image, Image.Image) else Image.fromarray(image)).convert("RGB")
        picks = self._pass.push(frame, frame_inputs(self._network, picture, time, self._needs))
        self._next_frame = frame + 1
        held = self._pass.held()
        if frame in held or frame in dict(picks):
            self._held[frame] = time, image_bytes(picture, "jpeg")
        return self._release(picks, held)

    def finish(self) -> list[PickedFrame]:
        return self._release(self._pass.finish(), set())

    def _release(self, picks: list[Pick], held: set[int]) -> list[PickedFrame]:
        final = [
            PickedFrame(frame, self._held[frame][0], score, self._held[frame][1]) for frame, score in sorted(picks)
        ]
        for frame in self._held.keys() - held:
            del self._held[frame]
        return final
