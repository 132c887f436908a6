"""Supervisely's point clouds and episodes, and CVAT's copy of that layout.

Supervisely's boxes face +y and CVAT's face +x. Both readings give the same solid, so where the format is not
stated, the one that makes most boxes longer than they are wide is taken.
"""

import json
import math
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from nextlabel.formats.archives import Member
from nextlabel.formats.labels.named import (
    PLACEHOLDER,
    Boxes,
    Clouds,
    Format,
    LabelFile,
    NamedBox,
    add_cloud,
    wrapped,
    xyz,
)


def _turned(each: NamedBox, quarters: int) -> NamedBox:
    x, y, z, along, across, height, yaw = each.box
    return replace(each, box=[x, y, z, across, along, height, wrapped(yaw + quarters * math.pi / 2)])


def _boxes(figures: Any, titles: dict[Any, str], file: LabelFile) -> Iterator[NamedBox]:
    for figure in figures:
        label, shape = titles[figure.get("objectKey", figure.get("objectId"))], figure["geometry"]
        if figure["geometryType"] != "cuboid_3d":
            raise ValueError(f"a figure is a {figure['geometryType']}, and only cuboid_3d can be imported")
        if label != PLACEHOLDER:
            box = [*xyz(shape["position"]), *xyz(shape["dimensions"]), wrapped(xyz(shape["rotation"])[2])]
            yield NamedBox(label, box, figure.get("ignore") is True, where=file.name)


def _read(files: Sequence[LabelFile], faces_y: bool | None = None) -> Boxes:
    found: Boxes = {}
    for file in files:
        with file.reading("Supervisely"):
            content = file.json()
            titles = {each.get("key", each.get("id")): str(each["classTitle"]) for each in content["objects"]}
            if "frames" not in content:
                add_cloud(
                    found,
                    PurePosixPath(file.stem).stem if file.stem.endswith(".pcd") else file.stem,
                    _boxes(content["figures"], titles, file),
                    file,
                )
                continue
            names = file.beside("frame_pointcloud_map.json")
            if names is None:
                raise ValueError("an episode needs its frame_pointcloud_map.json in the same zip")
            figures = {str(frame["index"]): frame["figures"] for frame in content["frames"]}
            for index, name in names.json().items():
                add_cloud(found, PurePosixPath(name).stem, _boxes(figures.get(index, []), titles, file), file)
    if faces_y is None:
        faces_y = sum(each.box[4] - each.box[3] for boxes in found.values() for each in boxes) > 0
    return {cloud: [_turned(each, 1) for each in boxes] for cloud, boxes in found.items()} if faces_y else found


def _write(clouds: Clouds, classes: Sequence[str], faces_y: bool = True) -> Iterator[Member]:
    ids: dict[str, dict[str, int]] = {"tags": {}, "objects": {}, "figures": {}, "videos": {}}

    def new_key(kind: str) -> str:
        ids[kind][key := uuid.uuid4().hex] = len(ids[kind])
        return key

    for name, boxes in clouds:
        objects, figures = [], []
        for each in boxes:
            box, key = (_turned(each, -1) if faces_y else each).box, new_key("objects")
            shape = {"position": xyz(box[:3]), "rotation": xyz([0, 0, box[6]]), "dimensions": xyz(box[3:6])}
            objects.append({"key": key, "classTitle": each.label, "tags": []})
            figure = {"key": new_key("figures"), "objectKey": key, "geometryType": "cuboid_3d", "geometry": shape}
            figures.append(figure | each.extras())
        content = {"description": "", "key": new_key("videos"), "tags": [], "objects": objects, "figures": figures}
        yield f"ds0/ann/{name}.pcd.json", json.dumps(content)
    listed = [
        {"id": index, "title": name, "color": "#F57900", "shape": "cuboid_3d", "geometry_config": {}}
        for index, name in enumerate(classes)
    ]
    yield "meta.json", json.dumps({"classes": listed, "tags": [], "projectType": "point_clouds"})
    yield "key_id_map.json", json.dumps(ids)


def _looks_like(text: str) -> bool:
    return '"classTitle"' in text or ('"figures"' in text and '"videos"' not in text)


EITHER = Format(".json", _looks_like, _read)
FORMAT, CVAT = (
    Format(".json", _looks_like, partial(_read, faces_y=each), partial(_write, faces_y=each), "ds0/pointcloud/{}.pcd")
    for each in (True, False)
)
