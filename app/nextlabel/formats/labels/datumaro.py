"""CVAT's Datumaro 3D: one JSON file for all clouds."""

import json
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from nextlabel.formats.archives import Member
from nextlabel.formats.labels.named import Boxes, Clouds, Format, LabelFile, NamedBox, add_cloud, numbers, wrapped

_POINT_CLOUD = 6  # without it, Datumaro expects images


def _read(files: Sequence[LabelFile]) -> Boxes:
    found: Boxes = {}
    for file in files:
        with file.reading("Datumaro"):
            content = file.json()
            labels = [str(each["name"]) for each in content["categories"]["label"]["labels"]]
            for item in content["items"]:
                boxes, where = [], f"{file.name}, item {item['id']}"
                for each in item["annotations"]:
                    if each["type"] not in ("cuboid_3d", "label"):
                        raise ValueError(f"item {item['id']} has a {each['type']}, and only cuboid_3d can be imported")
                    attributes = each.get("attributes", {})
                    if each["type"] == "cuboid_3d" and not attributes.get("outside"):
                        (x, y, z), (length, width, height), turn = (
                            numbers(each[key]) for key in ("position", "scale", "rotation")
                        )
                        box = [x, y, z, length, width, height, wrapped(turn[2])]
                        label = dict(enumerate(labels))[each["label_id"]]
                        boxes.append(NamedBox(label, box, attributes.get("ignore") is True, where=where))
                add_cloud(found, PurePosixPath(str(item["id"])).name, boxes, file)
    return found


def _write(clouds: Clouds, classes: Sequence[str]) -> Iterator[Member]:
    indices = {name: index for index, name in enumerate(classes)}
    items = [
        {
            "id": name,
            "annotations": [
                {
                    "id": number,
                    "type": "cuboid_3d",
                    "attributes": {"occluded": False} | each.extras(),
                    "group": 0,
                    "label_id": indices[each.label],
                    "position": each.box[:3],
                    "rotation": [0, 0, each.box[6]],
                    "scale": each.box[3:6],
                }
                for number, each in enumerate(boxes)
            ],
            "attr": {"frame": frame},
            "point_cloud": {"path": f"{name}.pcd"},
        }
        for frame, (name, boxes) in enumerate(clouds)
    ]
    labels = [{"name": name, "parent": "", "attributes": []} for name in classes]
    categories = {"label": {"labels": labels, "attributes": ["occluded"]}}
    yield (
        "annotations/default.json",
        json.dumps({"info": {}, "media_type": _POINT_CLOUD, "categories": categories, "items": items}),
    )


FORMAT = Format(
    ".json", lambda text: '"categories"' in text and '"labels"' in text, _read, _write, "point_clouds/default/{}.pcd"
)
