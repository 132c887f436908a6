"""A model's outputs for many sources: one raw file per array, written a part at a time and memory-mapped."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray


def write_bundle(folder: Path, parts: Iterable[Mapping[str, NDArray[Any]]]) -> None:
    """Every part has the same arrays, which may differ only in their number of rows."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest: dict[str, dict[str, Any]] = {}
    files: dict[str, BinaryIO] = {}
    with ExitStack() as stack:
        for part in parts:
            for name, array in part.items():
                if name not in files:
                    files[name] = stack.enter_context((folder / f"{name}.bin").open("wb"))
                    manifest[name] = {"dtype": array.dtype.str, "row": array.shape[1:], "bounds": [0]}
                files[name].write(array.astype(manifest[name]["dtype"], copy=False).tobytes())
                manifest[name]["bounds"].append(manifest[name]["bounds"][-1] + len(array))
    (folder / "manifest.json").write_text(json.dumps(manifest))


class Bundle:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._manifest = json.loads((folder / "manifest.json").read_text())

    def __len__(self) -> int:
        return max((len(entry["bounds"]) - 1 for entry in self._manifest.values()), default=0)

    def names(self) -> set[str]:
        return set(self._manifest)

    def lengths(self, name: str, parts: Sequence[int]) -> list[int]:
        bounds = self._manifest[name]["bounds"]
        return [bounds[part + 1] - bounds[part] for part in parts]

    def read(self, name: str, parts: Sequence[int]) -> NDArray[Any]:
        """The rows of ascending `parts`, end to end. Consecutive parts are not copied."""
        entry = self._manifest[name]
        bounds, shape = entry["bounds"], (entry["bounds"][-1], *entry["row"])
        if not bounds[-1]:
            return np.empty(shape, entry["dtype"])
        array = np.asarray(np.memmap(self._folder / f"{name}.bin", entry["dtype"], "r", shape=shape))
        if parts[-1] - parts[0] == len(parts) - 1:
            return array[bounds[parts[0]] : bounds[parts[-1] + 1]]
        return np.concatenate([array[bounds[part] : bounds[part + 1]] for part in parts])
