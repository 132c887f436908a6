"""A project's model as ONNX, for one frame at a time."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nextlabel.errors import InvalidInput
from nextlabel.formats.images import network_pixels
from nextlabel.selection.frames import Frames


class Network:
    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # decoding needs the cores too
        content = path.read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            self.description: dict[str, Any] = json.loads(
                self._session.get_modelmeta().custom_metadata_map["nextlabel"]
            )
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise InvalidInput(
                f"{path.name} is not a whole nextlabel model. Download one from /api/v1/projects/<id>/model.onnx."
            ) from error
        self.outputs = {output.name for output in self._session.get_outputs()} | {"times"}

    def run(self, picture: Image.Image, names: list[str]) -> dict[str, Any]:
        return dict(zip(names, self._session.run(names, {"pixels": network_pixels(picture)[None]}), strict=True))


def frame_inputs(network: Network | None, picture: Image.Image, time: float, needs: Collection[str]) -> Frames:
    """What a strategy needs to know of one frame."""
    names = sorted(set(needs) - {"times"})
    return Frames(1, {"times": np.array([time])} | (network.run(picture, names) if network and names else {}))
