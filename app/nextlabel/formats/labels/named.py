"""Labels as files hold them: by name, before they are matched to a project's sources and classes."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar
from xml.etree import ElementTree

import numpy as np

from nextlabel.errors import InvalidInput
from nextlabel.formats.archives import Member
from nextlabel.formats.names import Names
from nextlabel.geometry.boxes import BOX_FIELDS, Objects
from nextlabel.geometry.units import Units

PLACEHOLDER = "DontCare"  # KITTI's mark for a region that nobody labelled
_LEAST_SIZE = 0.01
Label = TypeVar("Label")


@dataclass(frozen=True)
class NamedBox:
    label: str
    box: Sequence[float]  # in its cloud's own coordinates and units
    ignore: bool = False
    score: float | None = None  # a prediction's
    where: str = field(default="", compare=False)

    @property
    def sizes(self) -> list[float]:
        """For formats that cannot mark a box as `ignore`, in which one with no volume would be refused."""
        return [size or _LEAST_SIZE for size in self.box[3:6]]

    def extras(self) -> dict[str, Any]:
        return ({"ignore": True} if self.ignore else {}) | ({} if self.score is None else {"score": self.score})


@dataclass(frozen=True)
class NamedClass:
    """A frame's class. A file gives a drive and a frame number, or else an image's name."""

    label: str
    drive: str | None = None
    frame: int | None = None
    image: str = ""
    score: float | None = None
    where: str = field(default="", compare=False)


Boxes = dict[str, list[NamedBox]]  # a cloud that is named with no boxes is known to be empty
Clouds = Iterable[tuple[str, Sequence[NamedBox]]]


class SeenByCamera(Boxes):
    """Of only the part of each scan that a camera saw. The rest is unlabelled, not empty."""


@dataclass(frozen=True)
class LabelFile:
    path: Path
    name: str  # for messages, and for what the name says

    @property
    def stem(self) -> str:
        return Path(self.name).stem

    def text(self) -> str:
        return self.path.read_text(encoding="utf-8-sig")

    def json(self) -> Any:
        return json.loads(self.text())

    def xml(self) -> ElementTree.Element:
        return ElementTree.parse(self.path).getroot()

    def beside(self, relative: str) -> "LabelFile | None":
        """A companion file. One that was uploaded alone has none, as it is stored under another name."""
        path = self.path.parent / relative
        is_inside = self.name.count("/") >= relative.count("../") or self.name == str(self.path)
        exists = Path(self.name).name == self.path.name and is_inside and path.is_file()
        return LabelFile(path, path.name) if exists else None

    @contextmanager
    def reading(self, kind: str) -> Iterator[None]:
        try:
            yield
        except InvalidInput:
            raise
        except UnicodeDecodeError:
            raise InvalidInput(f"{self.name} is not UTF-8 text. Save it as UTF-8.") from None
        except (
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            SyntaxError,
            RecursionError,
            OverflowError,
        ) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            raise InvalidInput(f"{self.name} is not a valid {kind} file: {cause}.") from error


@dataclass(frozen=True)
class Format(Generic[Label]):
    suffix: str
    looks_like: Callable[[str], object]  # from the start of a file
    read: Callable[[Sequence[LabelFile]], Label]
    write: Callable[..., Iterable[Member]] | None = None
    cloud_path: str | None = None  # where its tool looks for the points, with {} for the name


def numbers(values: Iterable[Any]) -> list[float]:
    parsed = [float(value) for value in values]
    if not all(map(math.isfinite, parsed)):
        raise ValueError("a number is not finite")
    return parsed


def xyz(values: Any) -> Any:
    """Three numbers to an object with x, y and z, or back."""
    return (
        numbers(values[axis] for axis in "xyz") if isinstance(values, dict) else dict(zip("xyz", values, strict=True))
    )


def wrapped(angle: float) -> float:
    return round(math.remainder(angle, math.tau), 9)


def add_cloud(found: Boxes, cloud: str, boxes: Iterable[NamedBox], file: LabelFile) -> None:
    if cloud in found:
        raise InvalidInput(f"{file.name} is a second file for the cloud '{cloud}'. Import each folder by itself.")
    found[cloud] = list(boxes)


def file_per_cloud(
    kind: str, boxes_of: Callable[[LabelFile], Iterable[NamedBox]]
) -> Callable[[Sequence[LabelFile]], Boxes]:
    """A reader for a format whose files are named after their clouds."""

    def read(files: Sequence[LabelFile]) -> Boxes:
        found: Boxes = {}
        for file in files:
            with file.reading(kind):
                add_cloud(found, file.stem, boxes_of(file), file)
        return found

    return read


def look_up(names: Names, name: str, where: str) -> int:
    try:
        return names.index(name)
    except InvalidInput as error:
        raise InvalidInput(f"{where}: {error}." if where else f"The file names an {error}.") from None


def to_objects(boxes: Sequence[NamedBox], class_names: Names) -> Objects:
    for each in boxes:
        for name, size in zip(BOX_FIELDS[3:6], each.box[3:6], strict=True):
            # The extent of an object with a point or two can be zero.
            if size < 0 or (size == 0 and not each.ignore):
                raise InvalidInput(f"{each.where}: {name} must be above 0, not {size:g}.")
    classes = [look_up(class_names, each.label, each.where) for each in boxes]
    return Objects.of([each.box for each in boxes], classes, [each.ignore for each in boxes])


def to_named(
    objects: Objects, classes: Sequence[str], units: Units, scores: Sequence[float] | None = None
) -> list[NamedBox]:
    """Objects in metres, written to a micrometre in the cloud's own units."""
    boxes = objects.boxes / units.box_scale
    boxes[:, :2] = boxes[:, :2].round(11 if units.name == "degree" else 6)
    boxes[:, 2:] = boxes[:, 2:].round(6)
    marks = [None] * len(objects) if scores is None else np.round(np.array(scores, float), 4).tolist()
    labels = [classes[index] for index in objects.classes]
    return list(map(NamedBox, labels, boxes.tolist(), objects.ignore.tolist(), marks))
