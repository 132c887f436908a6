"""Every label format by name, and reading a file or a zip in any of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.formats import archives, images
from nextlabel.formats.labels import (
    boxes_csv,
    cvat_images,
    datumaro,
    kitti,
    label_studio,
    labelcloud,
    labels_csv,
    openpcdet,
    supervisely,
    sustechpoints,
    tracklets,
)
from nextlabel.formats.labels.named import Boxes, Format, Label, LabelFile, NamedClass

BOX_FORMATS: dict[str, Format[Boxes]] = {
    "csv": boxes_csv.FORMAT,
    "kitti": kitti.FORMAT,
    "openpcdet": openpcdet.FORMAT,
    "sustechpoints": sustechpoints.FORMAT,
    "labelcloud": labelcloud.FORMAT,
    "labelcloud_degrees": labelcloud.DEGREES,
    "labelcloud_radians": labelcloud.RADIANS,
    "supervisely": supervisely.FORMAT,
    "cvat_supervisely": supervisely.CVAT,
    "cvat_datumaro": datumaro.FORMAT,
    "kitti_tracklets": tracklets.KITTI,
    "cvat_kitti_raw": tracklets.CVAT,
}
CLASS_FORMATS: dict[str, Format[list[NamedClass]]] = {
    "csv": labels_csv.FORMAT,
    "cvat_images": cvat_images.FORMAT,
    "label_studio": label_studio.FORMAT,
}
CLASS_FOLDERS = "class_folders"
PREDICTIONS_MARK = "PREDICTIONS.txt"
MAX_LABEL_BYTES = 2**30
# What stands for a family of formats that look alike, when none is stated.
_FAMILIES = {"supervisely": supervisely.EITHER, "kitti_tracklets": tracklets.EITHER}
_COMPANIONS = {
    "meta.json",
    "key_id_map.json",
    "_classes.json",
    "frame_pointcloud_map.json",
    "frame_list.txt",
    "classes.txt",
}
_LABEL_FOLDERS = {"label", "labels", "label_2", "ann", "annotations"}
_TEXT_SUFFIXES = (".csv", ".txt", ".json", ".xml")
_SNIFFED_BYTES = 2**14


def require_format(stated: str | None, formats: Collection[str], use: str) -> None:
    if stated is not None and stated not in formats:
        choices = f"Choose from: {', '.join(formats)}" if formats else "It has none"
        raise InvalidInput(f"Unknown {use} format '{stated}' for this kind of project. {choices}.")


def is_companion(path: Path) -> bool:
    return path.name in _COMPANIONS or "calib" in path.parts[-3:-1]


def recognise(file: LabelFile, formats: Mapping[str, Format[Any]]) -> str | None:
    with file.path.open("rb") as opened:
        text = opened.read(_SNIFFED_BYTES).decode("utf-8-sig", "replace")
    suffix = Path(file.name).suffix.lower()
    return next((name for name, each in formats.items() if each.suffix == suffix and each.looks_like(text)), None)


@contextmanager
def _files(path: Path, name: str) -> Iterator[list[LabelFile]]:
    if not name.lower().endswith(".zip"):
        yield [LabelFile(path, name)]
        return
    with archives.open_zip(path, name) as archive, TemporaryDirectory() as folder:
        members = archives.members_of(archive, _TEXT_SUFFIXES, name)
        if sum(archive.getinfo(member).file_size for member in members) > MAX_LABEL_BYTES:
            raise TooLarge(f"The labels in {name} unpack to more than {MAX_LABEL_BYTES:,} bytes. Import it in parts.")
        paths = archives.unpack(archive, members, Path(folder))
        if any(each.name == PREDICTIONS_MARK for each in paths):
            raise InvalidInput(
                f"{name} holds a model's predictions. Once people have checked them, remove {PREDICTIONS_MARK}."
            )
        yield [LabelFile(each, each.relative_to(folder).as_posix()) for each in paths if not is_companion(each)]


def _read(files: Sequence[LabelFile], name: str, stated: str | None, formats: Mapping[str, Format[Label]]) -> Label:
    require_format(stated, formats, "import")
    alone = [file.name for file in files] == [name]
    candidates = {stated: formats[stated]} if stated else formats
    kinds = {file: recognise(file, candidates) for file in files}
    found = sorted({kind for kind in kinds.values() if kind})
    if not found and alone and name.lower().endswith((".csv", ".tsv")):
        found = ["csv"]  # whose reader names the columns that are missing
    if not stated and len(found) != 1:
        problem = f"mixes {' and '.join(found)}" if found else "is in no format that can be told from its content"
        raise InvalidInput(f"{name} {problem}. Set the format to one of: {', '.join(formats)}.")
    chosen: Any = formats[stated] if stated else _FAMILIES.get(found[0], formats[found[0]])
    # A file that is empty, or damaged, is known by the folder that it is in.
    folders = {file.path.parent for file, kind in kinds.items() if kind and chosen.suffix != ".csv"}
    wanted = [
        file
        for file, kind in kinds.items()
        if kind
        or alone
        or (
            file.path.suffix.lower() == chosen.suffix
            and (file.path.parent in folders or file.path.parent.name in _LABEL_FOLDERS)
        )
    ]
    if not wanted:
        raise InvalidInput(f"{name} holds no {stated} labels.")
    labels: Label = chosen.read(wanted)
    return labels


def read_boxes(path: Path, name: str, stated: str | None = None) -> Boxes:
    """`name` tells the kind of file, and is what messages call it."""
    with _files(path, name) as files:
        return _read(files, name, stated, BOX_FORMATS)


def read_classes(path: Path, name: str, stated: str | None = None) -> list[NamedClass]:
    with _files(path, name) as files:
        is_zip = name.lower().endswith(".zip")
        if stated != CLASS_FOLDERS and (stated or not is_zip or any(recognise(file, CLASS_FORMATS) for file in files)):
            return _read(files, name, stated, CLASS_FORMATS)
    with archives.open_zip(path, name) as archive:
        members = [member.replace("\\", "/") for member in archives.members_of(archive, images.SUFFIXES, name)]
    if loose := next((member for member in members if "/" not in member), None if members else name):
        raise InvalidInput(f"{name} is not a zip of class folders: {loose} is not an image in a folder.")
    return [NamedClass(PurePosixPath(member).parent.name, image=member, where=member) for member in members]


def holds_boxes(path: Path, stated: str | None) -> bool | None:
    """False for frames' classes, and None for a file that does not look like labels."""
    if stated not in (None, "csv"):
        return stated not in (*CLASS_FORMATS, CLASS_FOLDERS)
    with _files(path, str(path)) as files:
        for formats in (BOX_FORMATS, CLASS_FORMATS):
            if any(recognise(file, formats) for file in files):
                return formats is BOX_FORMATS
    return True if stated else None
