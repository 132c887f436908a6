"""A labelled set of clouds: `clouds/<cloud>.laz`, `boxes.csv` and `splits.csv`."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from nextlabel.errors import InvalidInput
from nextlabel.formats.clouds import SUFFIXES, CloudFile, open_cloud
from nextlabel.formats.dataset_layout import class_list, read_layout
from nextlabel.formats.labels import read_boxes
from nextlabel.formats.labels.boxes_csv import COLUMNS
from nextlabel.formats.labels.matching import match_boxes
from nextlabel.formats.names import Names
from nextlabel.formats.scans_csv import read_scans
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.scans import Scan

SPLITS = ("pool", "validation", "test")


@dataclass(frozen=True)
class LabelledCloud:
    name: str
    path: Path
    split: str
    file: CloudFile
    objects: Objects  # in metres
    scan: Scan


@dataclass(frozen=True)
class CloudDataset:
    name: str
    classes: list[str]
    clouds: list[LabelledCloud]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.classes).encode())
        for cloud in self.clouds:
            digest.update(repr((cloud.name, cloud.split, cloud.scan, cloud.path.stat().st_size)).encode())
            digest.update(
                cloud.objects.boxes.tobytes() + cloud.objects.classes.tobytes() + cloud.objects.ignore.tobytes()
            )
        return digest.hexdigest()


def read_cloud_dataset(folder: Path) -> CloudDataset:
    paths, splits = read_layout(folder, "cloud", SUFFIXES, "boxes.csv", SPLITS)
    if "pool" not in splits.values():
        raise InvalidInput("splits.csv puts no cloud in the pool.")
    classes = class_list(folder / "boxes.csv", COLUMNS[:-1])
    names = Names("cloud", list(paths), SUFFIXES)
    found = match_boxes(read_boxes(folder / "boxes.csv", "boxes.csv", "csv"), names, Names("class", classes))
    labels = {names.known[index]: objects for index, objects in found.items()}
    scans = read_scans(folder / "scans.csv", list(paths), SUFFIXES) if (folder / "scans.csv").exists() else {}
    clouds = []
    for name, split in sorted(splits.items()):
        file = open_cloud(paths[name])
        objects = labels.get(name, Objects.join([]))
        in_metres = objects.with_boxes(objects.boxes * file.units.box_scale)
        clouds.append(LabelledCloud(name, paths[name], split, file, in_metres, scans.get(name, Scan())))
    return CloudDataset(folder.resolve().name, classes, clouds)
