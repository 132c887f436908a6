"""A labelled set of drives: `drives/<drive>.mp4`, `labels.csv` and `splits.csv`."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from nextlabel.errors import InvalidInput
from nextlabel.formats.dataset_layout import class_list, read_layout
from nextlabel.formats.drive import SUFFIXES
from nextlabel.formats.labels import read_classes
from nextlabel.formats.labels.labels_csv import COLUMNS
from nextlabel.formats.labels.matching import FrameFinder, match_classes
from nextlabel.formats.names import Names

SPLITS = ("initial", "stream", "validation", "test")


@dataclass(frozen=True)
class LabelledDrive:
    name: str
    path: Path
    split: str
    labels: dict[int, int]  # the class index of each frame number


@dataclass(frozen=True)
class DriveDataset:
    name: str
    classes: list[str]
    drives: list[LabelledDrive]  # in playing order

    def of(self, *splits: str) -> list[LabelledDrive]:
        return [drive for split in splits for drive in self.drives if drive.split == split]

    def fingerprint(self) -> str:
        facts = [(drive.name, drive.split, drive.path.stat().st_size, drive.labels) for drive in self.drives]
        return hashlib.sha256(repr((self.classes, facts)).encode()).hexdigest()


def read_drive_dataset(folder: Path) -> DriveDataset:
    paths, splits = read_layout(folder, "drive", SUFFIXES, "labels.csv", SPLITS)
    if "initial" not in splits.values():
        raise InvalidInput("splits.csv has no `initial` drive to train the first model on.")
    classes = class_list(folder / "labels.csv", COLUMNS)
    names, named = Names("drive", list(paths), SUFFIXES), read_classes(folder / "labels.csv", "labels.csv", "csv")
    found = match_classes(named, FrameFinder(names), Names("class", classes))
    labels = {names.known[index]: frames for index, frames in found.items()}
    if unlabelled := [name for name in splits if name not in labels]:
        raise InvalidInput(f"labels.csv has no label for the drive '{unlabelled[0]}'.")
    drives = [LabelledDrive(name, paths[name], split, labels[name]) for name, split in splits.items()]
    return DriveDataset(folder.resolve().name, classes, drives)
