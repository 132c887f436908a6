"""KITTI's object labels: bottom centres in the rectified camera frame, one text file a scan."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from nextlabel.errors import InvalidInput
from nextlabel.formats.archives import Member
from nextlabel.formats.labels.named import (
    PLACEHOLDER,
    Boxes,
    Clouds,
    Format,
    LabelFile,
    NamedBox,
    SeenByCamera,
    file_per_cloud,
    numbers,
    wrapped,
)
from nextlabel.geometry.arrays import Floats

# A cloud of ours has no camera. This one sits at the origin and looks along x, with KITTI's usual lens.
_CALIBRATION = "".join(f"P{number}: 721.5377 0 609.5593 0 0 721.5377 172.854 0 0 0 1 0\n" for number in range(4)) + (
    "R0_rect: 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 0\nTr_imu_to_velo: 1 0 0 0 0 1 0 0 0 0 1 0\n"
)
_LINE = re.compile(r"^\s*\S+([ \t]+[-+.\deE]+){14,15}\s*$", re.MULTILINE)


def _camera_to_cloud(file: LabelFile) -> Floats:
    calibration = file.beside(f"../calib/{file.path.name}")
    if calibration is None:
        raise InvalidInput(
            f"{file.name} is in a camera's frame, and calib/{file.stem}.txt is not beside its folder. "
            "Send label_2/ and calib/ in one zip."
        )
    with calibration.reading("KITTI calibration"):
        rows = {key.rstrip(":"): rest for key, *rest in filter(None, map(str.split, calibration.text().splitlines()))}
        rectify, to_camera = np.eye(4), np.eye(4)
        rectify[:3, :3] = np.reshape(numbers(rows["R0_rect"]), (3, 3))
        to_camera[:3] = np.reshape(numbers(rows["Tr_velo_to_cam"]), (3, 4))
        return np.linalg.inv(rectify @ to_camera)


def _boxes(file: LabelFile) -> Iterator[NamedBox]:
    lines = [(n, cells) for n, line in enumerate(file.text().splitlines(), 1) if (cells := line.split())]
    matrix = _camera_to_cloud(file) if lines else np.eye(4)
    for number, (label, *cells) in lines:
        if len(cells) not in (14, 15):
            raise ValueError(f"line {number} has {len(cells) + 1} values, not 15")
        if label != PLACEHOLDER:
            height, width, length, x, y, z, turn = numbers(cells[7:14])
            centre, heading = matrix @ [x, y - height / 2, z, 1], matrix @ [math.cos(turn), 0, -math.sin(turn), 0]
            box = [*centre[:3].tolist(), length, width, height, math.atan2(heading[1], heading[0])]
            yield NamedBox(label, box, where=f"{file.name}, line {number}")


def _read(files: Sequence[LabelFile]) -> Boxes:
    found = file_per_cloud("KITTI object", _boxes)(files)
    calibrations = (file.beside(f"../calib/{file.path.name}") for file in files)
    is_ours = all(each and each.path.read_bytes().split() == _CALIBRATION.encode().split() for each in calibrations)
    return found if is_ours else SeenByCamera(found)


def _line(each: NamedBox) -> str:
    (x, y, z), (length, width, height), turn = each.box[:3], each.sizes, wrapped(-each.box[6] - math.pi / 2)
    values = [wrapped(turn - math.atan2(-y, x)), 0, 0, 50, 50, height, width, length, -y, height / 2 - z, x, turn]
    cells = [str(round(value, 11)) for value in values + ([] if each.score is None else [each.score])]
    return f"{'_'.join(each.label.split())} 0 0 {' '.join(cells)}\n"


def _write(clouds: Clouds, classes: Sequence[str]) -> Iterator[Member]:
    for name, boxes in clouds:
        yield f"training/label_2/{name}.txt", "".join(map(_line, boxes))
        yield f"training/calib/{name}.txt", _CALIBRATION


FORMAT = Format(
    ".txt",
    lambda text: _LINE.match(text) and text.lstrip()[0].isalpha(),
    _read,
    _write,
    "training/velodyne/{}.bin",
)
