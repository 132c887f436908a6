"""labelCloud's centroid files, which do not say whether their angles are degrees or radians."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from nextlabel.errors import InvalidInput
from nextlabel.formats.archives import Member
from nextlabel.formats.labels.named import (
    Boxes,
    Clouds,
    Format,
    LabelFile,
    NamedBox,
    file_per_cloud,
    numbers,
    wrapped,
    xyz,
)

_SIZES = ("length", "width", "height")


def _in_degrees(files: Sequence[LabelFile], angles: Sequence[float]) -> bool:
    """Degrees run from 0 to 360, and radians from -pi to pi."""
    if settings := files[0].beside("_classes.json"):
        with settings.reading("labelCloud class list"):
            if (stated := settings.json().get("format")) in ("centroid_abs", "centroid_rel"):
                return bool(stated == "centroid_abs")
    if max(map(abs, angles), default=0) > math.tau or not any(angles):
        return True
    if min(angles) < 0:
        return False
    raise InvalidInput(
        f"The angles in {files[0].name} could be degrees or radians. Send it in a zip with its _classes.json, "
        "or set the format to labelcloud_degrees or labelcloud_radians."
    )


def _boxes(file: LabelFile) -> Iterator[NamedBox]:
    for each in file.json()["objects"]:
        sizes = numbers(each["dimensions"][name] for name in _SIZES)
        box = [*xyz(each["centroid"]), *sizes, xyz(each["rotations"])[2]]
        yield NamedBox(str(each["name"]), box, each.get("ignore") is True, where=file.name)


def _read(files: Sequence[LabelFile], degrees: bool | None = None) -> Boxes:
    found = file_per_cloud("labelCloud centroid", _boxes)(files)
    if degrees is None:
        degrees = _in_degrees(files, [each.box[6] for boxes in found.values() for each in boxes])
    unit = math.pi / 180 if degrees else 1
    return {
        cloud: [replace(each, box=[*each.box[:6], wrapped(each.box[6] * unit)]) for each in boxes]
        for cloud, boxes in found.items()
    }


def _write(clouds: Clouds, classes: Sequence[str]) -> Iterator[Member]:
    for name, boxes in clouds:
        objects = [
            {
                "name": each.label,
                "centroid": xyz(each.box[:3]),
                "dimensions": dict(zip(_SIZES, each.box[3:6], strict=True)),
                "rotations": xyz([0, 0, round(math.degrees(each.box[6]) % 360, 7)]),
            }
            | each.extras()
            for each in boxes
        ]
        place = {"folder": "pointclouds", "filename": f"{name}.pcd", "path": f"pointclouds/{name}.pcd"}
        yield f"labels/{name}.json", json.dumps(place | {"objects": objects})
    listed = [{"name": name, "id": index, "color": "#f57900"} for index, name in enumerate(classes)]
    settings = {"classes": listed, "default": 0, "type": "object_detection", "format": "centroid_abs"}
    yield "labels/_classes.json", json.dumps(settings)


FORMAT = Format(".json", lambda text: '"filename"' in text and '"objects"' in text, _read, _write, "pointclouds/{}.pcd")
DEGREES, RADIANS = (replace(FORMAT, read=partial(_read, degrees=each), write=None) for each in (True, False))
