"""`boxes.csv`: one row per object, in its cloud's own coordinates and units."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from nextlabel.formats.las import SUFFIXES
from nextlabel.formats.names import Names
from nextlabel.formats.tables import Table
from nextlabel.geometry.boxes import BOX_FIELDS, Objects
from nextlabel.geometry.units import Units

COLUMNS = ("cloud", "label", *BOX_FIELDS, "ignore")


def read_boxes(path: Path, clouds: Sequence[str], class_names: Names, name: str = "") -> dict[str, Objects]:
    """The objects of each cloud that the file names, in the file's own units."""
    cloud_names = Names("cloud", clouds, SUFFIXES)
    found: defaultdict[int, tuple[list[list[float]], list[int], list[bool]]] = defaultdict(lambda: ([], [], []))
    for row in Table(path, COLUMNS[:-1], optional=["ignore"], name=name):
        cloud_index, class_index = row.index("cloud", cloud_names), row.index("label", class_names)
        box = [row.number(field) for field in BOX_FIELDS]
        ignore = row.flag("ignore")
        for field, size in zip(BOX_FIELDS[3:6], box[3:6], strict=True):
            # The extent of an object with a point or two can be zero.
            if size < 0 or (size == 0 and not ignore):
                raise row.error(f"{field} must be above 0, not {size:g}")
        boxes, labels, ignores = found[cloud_index]
        boxes.append(box)
        labels.append(class_index)
        ignores.append(ignore)
    return {clouds[index]: Objects.of(*columns) for index, columns in found.items()}


def box_rows(cloud: str, objects: Objects, classes: Sequence[str], units: Units) -> Iterator[list[object]]:
    """Rows under `COLUMNS` for objects in metres, written to a micrometre in the cloud's own units."""
    boxes = objects.boxes / units.box_scale
    boxes[:, :2] = boxes[:, :2].round(11 if units.name == "degree" else 6)
    boxes[:, 2:] = boxes[:, 2:].round(6)
    for box, label, ignore in zip(boxes.tolist(), objects.classes, objects.ignore, strict=True):
        yield [cloud, classes[label], *box, int(ignore)]
