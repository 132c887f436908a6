"""`labels.csv`: one row per labelled frame. Frames count from 0, over every frame of the file."""

from collections.abc import Sequence
from pathlib import Path

from nextlabel.formats.drive import SUFFIXES
from nextlabel.formats.names import Names
from nextlabel.formats.tables import Table

COLUMNS = ("drive", "frame", "label")


def read_labels(path: Path, drives: Sequence[str], class_names: Names, name: str = "") -> dict[str, dict[int, int]]:
    """For each drive that the file names, the class index of each frame number."""
    drive_names = Names("drive", drives, SUFFIXES)
    labels: dict[str, dict[int, int]] = {}
    for row in Table(path, COLUMNS, name=name):
        drive, label = drives[row.index("drive", drive_names)], row.index("label", class_names)
        frame = row.whole_number("frame")
        if labels.setdefault(drive, {}).setdefault(frame, label) != label:
            raise row.error(f"frame {frame} of '{drive}' already has another label")
    return labels
