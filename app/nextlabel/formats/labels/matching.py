"""Matching the names in a label file to known clouds, drives and classes."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from nextlabel.errors import InvalidInput
from nextlabel.formats.archives import safe_name
from nextlabel.formats.labels.named import Boxes, NamedClass, look_up, to_objects
from nextlabel.formats.names import Names
from nextlabel.geometry.boxes import Objects

_NUMBERED = re.compile(r"(.+)_(\d{6,15})")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio's


def image_name(drive: str, frame: int, suffix: str = ".png") -> str:
    return f"{safe_name(drive)}_{frame:06}{suffix}"


def match_boxes(found: Boxes, clouds: Names, classes: Names) -> dict[int, Objects]:
    """The objects of each cloud that is named, in the file's own units."""
    parts = defaultdict(list)
    for name, boxes in found.items():
        parts[look_up(clouds, name, boxes[0].where if boxes else "")].append(to_objects(boxes, classes))
    return {index: Objects.join(objects) for index, objects in parts.items()}


class FrameFinder:
    """`images` are, for each drive that came as images, the frame number of each one's path."""

    def __init__(self, drives: Names, images: Mapping[int, Mapping[str, int]] = {}) -> None:
        self._drives = drives
        self._by_ending: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
        for drive, numbers in images.items():
            for path, frame in numbers.items():
                for ending in _endings(path):
                    self._by_ending[ending].add((drive, frame))

    def find(self, named: NamedClass) -> tuple[int, int]:
        if named.frame is not None and named.drive is not None:
            return look_up(self._drives, named.drive, named.where), named.frame
        endings = _endings(unquote(named.image.rpartition("?d=")[2].partition("?")[0]))
        for ending in [*_endings(named.image), *endings, _UPLOAD_PREFIX.sub("", endings[-1])]:
            if len(frames := self._by_ending.get(ending, ())) > 1:
                raise InvalidInput(f"{named.where}: {len(frames)} frames came from an image called '{ending}'.")
            if frames:
                return next(iter(frames))
        numbered = _NUMBERED.fullmatch(_UPLOAD_PREFIX.sub("", _endings(named.image)[-1]))
        if numbered is None:
            raise InvalidInput(f"{named.where}: no source has the image '{named.image}'. Upload the images first.")
        # CVAT calls a video's frames frame_000000 and so on.
        only = self._drives.known[0] if len(self._drives.known) == 1 else None
        drive = (named.drive or only or "frame") if numbered[1] == "frame" else numbered[1]
        return look_up(self._drives, drive, named.where), int(numbered[2])


def _endings(path: str) -> list[str]:
    """The path without its file's ending, and then with ever fewer of its folders."""
    parts = path.replace("\\", "/").strip("/").split("/")[-20:]
    if re.fullmatch(r"\.[A-Za-z]{3,4}", suffix := PurePosixPath(parts[-1]).suffix):
        parts[-1] = parts[-1].removesuffix(suffix)
    return ["/".join(parts[start:]) for start in range(len(parts))]


def match_classes(found: Sequence[NamedClass], finder: FrameFinder, classes: Names) -> dict[int, dict[int, int]]:
    """For each drive that is named, the class index of each frame number."""
    labels: dict[int, dict[int, int]] = {}
    for named in found:
        (drive, frame), label = finder.find(named), look_up(classes, named.label, named.where)
        if labels.setdefault(drive, {}).setdefault(frame, label) != label:
            raise InvalidInput(
                f"{named.where}: frame {frame} of '{named.drive or named.image}' already has another label."
            )
    return labels
