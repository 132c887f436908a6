"""COCO, for rectangles."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CocoImage:
    id: int
    file_name: str
    size: tuple[int, int]
    rectangles: Sequence[Sequence[Any]]  # a class index, left, top, width and height, and a prediction's score


def coco_text(images: Iterable[CocoImage], classes: Sequence[str], description: str) -> str:
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image in images:
        listed.append({"id": image.id, "file_name": image.file_name, "width": image.size[0], "height": image.size[1]})
        for index, left, top, width, height, *score in image.rectangles:
            ids = {"id": len(annotations) + 1, "image_id": image.id, "category_id": int(index) + 1}
            shape = {"bbox": [left, top, width, height], "area": width * height, "iscrowd": 0, "segmentation": []}
            annotations.append(ids | shape | ({"score": score[0]} if score else {}))
    categories = [{"id": index, "name": name, "supercategory": ""} for index, name in enumerate(classes, start=1)]
    head = {"info": {"description": description}, "licenses": [], "categories": categories}
    return json.dumps(head | {"images": listed, "annotations": annotations})
