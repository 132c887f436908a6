"""`scans.csv`: the sequence, time and pose of clouds that are scans."""

from collections.abc import Sequence
from pathlib import Path

from nextlabel.errors import InvalidInput
from nextlabel.formats.names import Names, loosely
from nextlabel.formats.tables import Table
from nextlabel.geometry.scans import Scan, pose_matrix

_POSE = ("x", "y", "z", "yaw", "qw", "qx", "qy", "qz")


def read_scans(path: Path, clouds: Sequence[str], suffixes: Sequence[str]) -> dict[str, Scan]:
    names, scans, spellings = Names("cloud", clouds, suffixes), {}, dict[str, str]()
    for row in Table(path, ["cloud", "sequence"], ["time", *_POSE], "scans.csv"):
        given = tuple(column for column in _POSE if row.values.get(column))
        if given not in ((), _POSE[:4], _POSE[:3] + _POSE[4:]):
            raise row.error("a pose is x, y and z with either yaw or qw, qx, qy and qz")
        numbers = [row.number(column) for column in given]
        try:
            pose = pose_matrix(numbers) if given else None
        except InvalidInput as error:
            raise row.error(str(error).rstrip(".")) from None
        time = row.number("time") if row.values.get("time") else None
        sequence = spellings.setdefault(loosely(row.text("sequence")), row.text("sequence"))
        scans[clouds[row.index("cloud", names)]] = Scan(sequence, time, pose)
    return scans
