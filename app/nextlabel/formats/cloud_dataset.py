"""A labelled set of clouds: `clouds/<cloud>.laz`, `boxes.csv` and `splits.csv`."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from nextlabel.errors import InvalidInput
from nextlabel.formats.boxes_csv import COLUMNS, read_boxes
from nextlabel.formats.dataset_layout import read_classes, read_layout
from nextlabel.formats.las import SUFFIXES, LasFile
from nextlabel.formats.names import Names
from nextlabel.geometry.boxes import Objects

SPLITS = ("pool", "validation", "test")


@dataclass(frozen=True)
class LabelledCloud:
    name: str
    path: Path
    split: str
    file: LasFile
    objects: Objects  # in metres


@dataclass(frozen=True)
class CloudDataset:
    name: str
    classes: list[str]
    clouds: list[LabelledCloud]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.classes).encode())
        for cloud in self.clouds:
            digest.update(repr((cloud.name, cloud.split, cloud.path.stat().st_size)).encode())
            digest.update(
                cloud.objects.boxes.tobytes() + cloud.objects.classes.tobytes() + cloud.objects.ignore.tobytes()
            )
        return digest.hexdigest()


def read_cloud_dataset(folder: Path) -> CloudDataset:
    paths, splits = read_layout(folder, "cloud", SUFFIXES, "boxes.csv", SPLITS)
    if "pool" not in splits.values():
        raise InvalidInput("splits.csv puts no cloud in the pool.")
    classes = read_classes(folder / "boxes.csv", COLUMNS[:-1])
    labels = read_boxes(folder / "boxes.csv", list(paths), Names("class", classes))
    clouds = []
    for name, split in sorted(splits.items()):
        file = LasFile(paths[name])
        objects = labels.get(name, Objects.join([]))
        in_metres = objects.with_boxes(objects.boxes * file.units.box_scale)
        clouds.append(LabelledCloud(name, paths[name], split, file, in_metres))
    return CloudDataset(folder.resolve().name, classes, clouds)
