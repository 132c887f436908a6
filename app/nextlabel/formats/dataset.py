"""A labelled data set: `clouds/<cloud>.laz`, `boxes.csv` and `splits.csv`."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from nextlabel.errors import InvalidInput
from nextlabel.formats.boxes_csv import COLUMNS, read_boxes
from nextlabel.formats.las import SUFFIXES, LasFile
from nextlabel.formats.names import Names
from nextlabel.formats.tables import Table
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
class Dataset:
    name: str
    classes: list[str]
    clouds: list[LabelledCloud]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.classes).encode())
        for cloud in self.clouds:
            digest.update(repr((cloud.name, cloud.split, cloud.path.stat().st_size)).encode())
            digest.update(
                cloud.objects.boxes.tobytes()
                + cloud.objects.classes.tobytes()
                + cloud.objects.ignore.tobytes()
            )
        return digest.hexdigest()


def read_dataset(folder: Path) -> Dataset:
    for part in ("clouds", "boxes.csv", "splits.csv"):
        if not (folder / part).exists():
            raise InvalidInput(f"{folder} has no {part}. A data set holds clouds/, boxes.csv and splits.csv.")
    files = sorted((folder / "clouds").glob("[!.]*"))
    paths = {path.stem: path for path in files if path.suffix.lower() in SUFFIXES}
    splits = _read_splits(folder / "splits.csv", list(paths))
    spellings: dict[str, str] = {}
    for row in Table(folder / "boxes.csv", COLUMNS[:-1]):
        spellings.setdefault(row.text("label").casefold(), row.text("label"))
    if not spellings:
        raise InvalidInput(f"{folder / 'boxes.csv'} holds no boxes.")
    classes = [spellings[key] for key in sorted(spellings)]
    labels = read_boxes(folder / "boxes.csv", list(paths), classes)
    clouds = []
    for name, split in sorted(splits.items()):
        file = LasFile(paths[name])
        objects = labels.get(name, Objects.join([]))
        in_metres = objects.with_boxes(objects.boxes * file.units.box_scale)
        clouds.append(LabelledCloud(name, paths[name], split, file, in_metres))
    return Dataset(folder.resolve().name, classes, clouds)


def _read_splits(path: Path, clouds: list[str]) -> dict[str, str]:
    cloud_names, split_names = Names("cloud", clouds, SUFFIXES), Names("split", SPLITS)
    splits: dict[str, str] = {}
    for row in Table(path, ["cloud", "split"]):
        cloud, split = row.text("cloud"), row.text("split")
        try:
            cloud, split = clouds[cloud_names.index(cloud)], SPLITS[split_names.index(split)]
        except InvalidInput as error:
            raise row.error(str(error)) from None
        if splits.setdefault(cloud, split) != split:
            raise row.error(f"'{cloud}' is already in the split '{splits[cloud]}'")
    if "pool" not in splits.values():
        raise InvalidInput(f"{path.name} puts no cloud in the pool.")
    return splits
