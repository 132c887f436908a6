"""A model's outputs for many sources: one raw file per array, written a part at a time and memory-mapped."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
Part = Iterable[Arrays]  # one source's rows, in as many pieces as it takes to keep memory small


def write_bundle(folder: Path, parts: Iterable[Part]) -> None:
    """Every part has the same arrays, which may differ only in their number of rows."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest: dict[str, dict[str, Any]] = {}
    files: dict[str, BinaryIO] = {}
    rows = Counter[str]()
    with ExitStack() as stack:
        for part in parts:
            for name, array in (each for piece in part for each in piece.items()):
                if name not in files:
                    files[name] = stack.enter_context((folder / f"{name}.bin").open("wb"))
                    manifest[name] = {"dtype": array.dtype.str, "row": array.shape[1:], "bounds": [0]}
                array.astype(manifest[name]["dtype"], copy=False).tofile(files[name])
                rows[name] += len(array)
            for name, entry in manifest.items():
                entry["bounds"].append(rows[name])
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

    def read(self, name: str, parts: Sequence[int]) -> list[NDArray[Any]]:
        """The rows of ascending `parts`, as a view of the file for each run of consecutive ones."""
        entry = self._manifest[name]
        bounds, shape = entry["bounds"], (entry["bounds"][-1], *entry["row"])
        if not bounds[-1]:
            return [np.empty(shape, entry["dtype"])]
        array = np.asarray(np.memmap(self._folder / f"{name}.bin", entry["dtype"], "r", shape=shape))
        runs = np.split(parts, np.flatnonzero(np.diff(parts) != 1) + 1)
        return [array[bounds[run[0]] : bounds[run[-1] + 1]] for run in runs]
