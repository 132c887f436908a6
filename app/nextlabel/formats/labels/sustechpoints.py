"""SUSTechPOINTS: one JSON list a cloud. Roll and pitch are dropped."""

import json
from collections.abc import Iterator, Sequence

from nextlabel.formats.archives import Member
from nextlabel.formats.labels.named import Clouds, Format, LabelFile, NamedBox, file_per_cloud, wrapped, xyz


def _boxes(file: LabelFile) -> Iterator[NamedBox]:
    content = file.json()
    for each in content["objs"] if isinstance(content, dict) else content:
        position, scale, rotation = (xyz(each["psr"][part]) for part in ("position", "scale", "rotation"))
        box = [*position, *scale, wrapped(rotation[2])]
        yield NamedBox(str(each["obj_type"]), box, each.get("ignore") is True, where=file.name)


def _write(clouds: Clouds, classes: Sequence[str]) -> Iterator[Member]:
    for name, boxes in clouds:
        content = [
            {
                "obj_id": str(number),
                "obj_type": each.label,
                "psr": {
                    "position": xyz(each.box[:3]),
                    "scale": xyz(each.box[3:6]),
                    "rotation": xyz([0, 0, each.box[6]]),
                },
            }
            | each.extras()
            for number, each in enumerate(boxes, start=1)
        ]
        yield f"label/{name}.json", json.dumps(content)


FORMAT = Format(".json", lambda text: '"psr"' in text, file_per_cloud("SUSTechPOINTS", _boxes), _write, "lidar/{}.pcd")
