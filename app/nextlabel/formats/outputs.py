"""What a team's own model says of the pool: one `.npz` file, checked and then cut into a part for each source."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextlabel.errors import InvalidInput
from nextlabel.formats.archives import members_of, open_member, open_zip
from nextlabel.geometry.arrays import Floats, Ints, ranges
from nextlabel.geometry.boxes import shifted
from nextlabel.geometry.detections import Detections, merge_detections
from nextlabel.geometry.matching import within

Arrays = dict[str, NDArray[Any]]
_OF_ITEMS = {"item_ids": 1, "embeddings": 2, "losses": 1}
_OF_PREDICTIONS = {"probabilities": 2, "passes": 3}
_OF_DETECTIONS = {"detection_item_ids": 1, "boxes": 2, "scores": 1, "classes": 1, "box_spreads": 1}
_WHOLE_NUMBERS = ("item_ids", "detection_item_ids", "classes")


@dataclass(frozen=True)
class Outputs:
    item_ids: Ints
    of_items: Arrays
    of_detections: Arrays  # in the order of their items
    bounds: Ints  # where each item's detections start

    def part(self, rows: Ints, times: Floats | None, origins: Floats | None, tile_size: float) -> Arrays:
        """For one source. `rows` are each of its items' places in `item_ids`, or -1."""
        present = rows >= 0
        # An item that was left out repeats the one before it, so that changes over time pass over it.
        stand_ins = np.maximum(np.maximum.accumulate(np.where(present, np.arange(len(rows)), -1)), present.argmax())
        part = {name: values[rows[stand_ins]] for name, values in self.of_items.items()} | {"present": present}
        if times is not None:
            part["times"] = times[stand_ins]
        if not self.of_detections:
            return part
        counts = np.where(present, np.diff(self.bounds)[rows], 0)
        found = {name: values[ranges(self.bounds[rows], counts)] for name, values in self.of_detections.items()}
        shown = np.arange(counts.sum())
        if origins is not None:
            placed = Detections(shifted(found["boxes"], origins.repeat(counts, axis=0)), found["probabilities"])
            merged, kept = merge_detections(placed, np.ones(len(placed)))
            found = {name: values[kept] for name, values in found.items()} | {"boxes": merged.boxes}
            tiles, shown = within(origins, tile_size / 2, merged.boxes)
            shown, counts = shown[present[tiles]], np.bincount(tiles[present[tiles]], minlength=len(rows))
        return part | found | {"shown": shown.astype(np.int32), "shown_counts": counts.astype(np.int32)}


def _load(path: Path, name: str, dimensions: dict[str, int]) -> Arrays:
    arrays = {}
    with open_zip(path, name) as archive:
        for member in members_of(archive, [".npy"], name):
            if (key := member.removesuffix(".npy")) not in dimensions:
                raise InvalidInput(f"{name} has an array called '{key}'. This project takes: {', '.join(dimensions)}.")
            try:
                with open_member(archive, member) as file:
                    values = np.lib.format.read_array(file, allow_pickle=False)
            except (ValueError, MemoryError) as error:
                raise InvalidInput(f"{key} in {name} is not an array of numbers ({error}).") from error
            whole = key in _WHOLE_NUMBERS
            if not values.size and key in _OF_DETECTIONS:
                values = np.empty((0,) * dimensions[key], int)
            if values.ndim != dimensions[key] or values.dtype.kind not in ("iu" if whole else "fiu"):
                wanted = f"{dimensions[key]} axes of {'whole ' * whole}numbers"
                raise InvalidInput(f"{key} must have {wanted}, not {values.dtype} in the shape {values.shape}.")
            with np.errstate(over="ignore"):
                arrays[key] = values.astype(np.int64 if whole else np.float32, copy=False)
            if values.size and not np.isfinite([arrays[key].min(), arrays[key].max()]).all():
                raise InvalidInput(f"{key} must be finite, and holds NaN or infinity.")
    return arrays


def _require_rows(arrays: Arrays, like: str) -> None:
    if like not in arrays:
        raise InvalidInput(f"The file needs an array called {like}.")
    for name, values in arrays.items():
        if len(values) != len(arrays[like]) or (len(values) and 0 in values.shape):
            raise InvalidInput(
                f"{name} must have a row for each of the {len(arrays[like]):,} {like}, not shape {values.shape}."
            )


def _check_probabilities(arrays: Arrays, columns: int, meaning: str) -> None:
    for name in _OF_PREDICTIONS.keys() & arrays:
        values = arrays[name]
        if values.shape[-1] != columns:
            raise InvalidInput(f"{name} must have {columns} columns, {meaning}, not {values.shape[-1]}.")
        if values.size and (values.min() < 0 or np.abs(values.sum(axis=-1) - 1).max() > 0.01):
            raise InvalidInput(f"Each row of {name} must be non-negative and sum to 1. Apply a softmax to logits.")


def _detections(arrays: Arrays, classes: int, box_width: int) -> Arrays:
    _require_rows(arrays, "detection_item_ids")
    if "boxes" not in arrays or not ("probabilities" in arrays or {"scores", "classes"} <= arrays.keys()):
        raise InvalidInput("Detections need boxes, and either probabilities or both scores and classes.")
    count, scores, indices = len(arrays["boxes"]), arrays.pop("scores", None), arrays.pop("classes", None)
    if count and arrays["boxes"].shape[1] != box_width:
        raise InvalidInput(f"boxes must have {box_width} columns, not {arrays['boxes'].shape[1]}.")
    arrays["boxes"] = arrays["boxes"].reshape(count, box_width).astype(float)
    sizes = arrays["boxes"][:, 3:6] if box_width == 7 else arrays["boxes"][:, 2:]
    if (sizes <= 0).any() or (sizes > 10_000).any() or (np.abs(arrays["boxes"]) > 100_000).any():
        raise InvalidInput("boxes must be measured from their own item's origin, with sizes above 0 and up to 10,000.")
    if "probabilities" not in arrays and scores is not None and indices is not None:
        if ((scores < 0) | (scores > 1) | (indices < 0) | (indices >= classes)).any():
            raise InvalidInput(f"scores must be from 0 to 1, and classes from 0 to {classes - 1}.")
        arrays["probabilities"] = np.zeros((count, classes + 1), np.float32)
        arrays["probabilities"][np.arange(count), indices], arrays["probabilities"][:, -1] = scores, 1 - scores
    _check_probabilities(arrays, classes + 1, "the classes and then background")
    return arrays


def read_outputs(path: Path, name: str, classes: int, box_width: int | None) -> Outputs:
    """`box_width` is 7 for tiles, 4 for rectangles, and None where frames are classified."""
    arrays = _load(path, name, _OF_ITEMS | _OF_PREDICTIONS | (_OF_DETECTIONS if box_width else {}))
    found = {key: arrays.pop(key) for key in list(arrays) if box_width and key not in _OF_ITEMS}
    _require_rows(arrays, "item_ids")
    _check_probabilities(arrays, classes, "one for each class")
    item_ids = arrays.pop("item_ids")
    if not len(item_ids) or not (arrays or found):
        raise InvalidInput(f"{name} holds no outputs.")
    unique, counts = np.unique(item_ids, return_counts=True)
    if len(unique) < len(item_ids):
        raise InvalidInput(f"item_ids lists item {unique[counts.argmax()]} more than once.")
    if not found:
        return Outputs(item_ids, arrays, {}, np.zeros(len(item_ids) + 1, np.intp))
    found = _detections(found, classes, box_width or 0)
    owners = rows_of(found.pop("detection_item_ids"), item_ids)
    if (owners < 0).any():
        raise InvalidInput("detection_item_ids has an item that item_ids does not list.")
    order, bounds = np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners, minlength=len(item_ids)))
    return Outputs(item_ids, arrays, {key: values[order] for key, values in found.items()}, np.append(0, bounds))


def rows_of(wanted: Ints, ids: Ints) -> Ints:
    """Where each of `wanted` is in `ids`, or -1."""
    order = np.argsort(ids)
    rows = order[np.searchsorted(ids, wanted, sorter=order).clip(max=len(ids) - 1)]
    return np.where(ids[rows] == wanted, rows, -1)
