"""`labels.csv`: one row per labelled frame. Frames count from 0, over every frame of the file."""

from collections.abc import Iterable, Iterator, Sequence

from nextlabel.formats.labels.boxes_csv import refuse_prediction
from nextlabel.formats.labels.named import Format, LabelFile, NamedClass
from nextlabel.formats.tables import Table

COLUMNS = ("drive", "frame", "label")


def _read(files: Sequence[LabelFile]) -> list[NamedClass]:
    found = []
    for file in files:
        for row in Table(file.path, COLUMNS, ["predicted"], name=file.name):
            refuse_prediction(row)
            drive, label = row.text("drive"), row.text("label")
            found.append(NamedClass(label, drive, row.whole_number("frame"), where=row.where))
    return found


def class_rows(labels: Iterable[NamedClass]) -> Iterator[list[object]]:
    return ([each.drive, each.frame, each.label, *([] if each.score is None else [each.score, 1])] for each in labels)


FORMAT = Format(".csv", lambda text: "label" in text.lower() and "drive" in text.lower(), _read)
