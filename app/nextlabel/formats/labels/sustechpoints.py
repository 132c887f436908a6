"""SUSTechPOINTS: one JSON list a cloud. Roll and pitch are dropped."""

import json
from collections.abc import Iterator, Sequence

from nextlabel.formats.archives import Member
from nextlabel.formats.labels.named import Boxes, Clouds, Format, LabelFile, NamedBox, add_cloud, wrapped, xyz


def _read(files: Sequence[LabelFile]) -> Boxes:
    found: Boxes = {}
    for file in files:
        with file.reading("SUSTechPOINTS"):
            boxes, content = [], file.json()
            for each in content["objs"] if isinstance(content, dict) else content:
                position, scale, rotation = (xyz(each["psr"][part]) for part in ("position", "scale", "rotation"))
                box = [*position, *scale, wrapped(rotation[2])]
                boxes.append(NamedBox(str(each["obj_type"]), box, each.get("ignore") is True, where=file.name))
            add_cloud(found, file.stem, boxes, file)
    return found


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


FORMAT = Format(".json", lambda text: '"psr"' in text, _read, _write, "lidar/{}.pcd")
