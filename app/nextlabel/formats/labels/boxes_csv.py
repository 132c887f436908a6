"""`boxes.csv`: one row per object, in its cloud's own coordinates and units."""

from collections.abc import Iterable, Iterator, Sequence

from nextlabel.formats.labels.named import Boxes, Format, LabelFile, NamedBox
from nextlabel.formats.tables import Row, Table
from nextlabel.geometry.boxes import BOX_FIELDS

COLUMNS = ("cloud", "label", *BOX_FIELDS, "ignore")
PREDICTION_COLUMNS = ("score", "predicted")


def refuse_prediction(row: Row) -> None:
    if row.flag("predicted"):
        raise row.error("it is a model's prediction. Once a person has checked it, clear its `predicted` column")


def _read(files: Sequence[LabelFile]) -> Boxes:
    found: Boxes = {}
    for file in files:
        for row in Table(file.path, COLUMNS[:-1], optional=["ignore", "predicted"], name=file.name):
            refuse_prediction(row)
            cloud, label, box = row.text("cloud"), row.text("label"), [row.number(field) for field in BOX_FIELDS]
            found.setdefault(cloud, []).append(NamedBox(label, box, row.flag("ignore"), where=row.where))
    return found


def box_rows(cloud: str, boxes: Iterable[NamedBox]) -> Iterator[list[object]]:
    """Under `COLUMNS` and, for predictions, `PREDICTION_COLUMNS`."""
    for each in boxes:
        yield [cloud, each.label, *each.box, int(each.ignore), *([] if each.score is None else [each.score, 1])]


FORMAT = Format(
    ".csv", lambda text: "cloud" in text.lower() and ("label" in text.lower() or "yaw" in text.lower()), _read
)
