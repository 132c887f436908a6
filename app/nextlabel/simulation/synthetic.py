"""A generated data set: streets on rolling ground, with cars, vans, trees and clutter."""

from pathlib import Path

import laspy
import numpy as np

from nextlabel.formats.labels.boxes_csv import COLUMNS, box_rows
from nextlabel.formats.labels.named import to_named
from nextlabel.formats.tables import csv_text
from nextlabel.geometry.arrays import Floats, rotate
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.units import Units

CLASSES = ("car", "van")
_SIZES = np.array([[4.2, 1.8, 1.5], [6.0, 2.1, 2.5]])
_CORNER = np.array([500_000.0, 5_400_000.0, 300.0])  # survey coordinates, which float32 cannot hold


def write_scene(
    folder: Path,
    pool: int = 16,
    validation: int = 4,
    test: int = 4,
    side: float = 67.0,
    returns: int = 50,
    seed: int = 0,
) -> Path:
    """Write clouds of `side` metres in the layout of a data set. Each thing gets up to `returns` points."""
    rng = np.random.default_rng(seed)
    (folder / "clouds").mkdir(parents=True)
    boxes: list[list[object]] = [list(COLUMNS)]
    splits = [("cloud", "split")]
    for number, split in enumerate(["pool"] * pool + ["validation"] * validation + ["test"] * test):
        name = f"synthetic-{number:02}"
        points, objects = _block(rng, side, returns, _CORNER + np.array([192.0 * number, 0, 0]))
        write_las(folder / "clouds" / f"{name}.laz", points)
        boxes += box_rows(name, to_named(objects, CLASSES, Units()))
        splits.append((name, split))
    (folder / "boxes.csv").write_text(csv_text(boxes))
    (folder / "splits.csv").write_text(csv_text(splits))
    return folder


def write_las(path: Path, points: Floats) -> None:
    """(n, 4) rows of x, y, z and intensity, to a millimetre."""
    header = laspy.LasHeader(point_format=0, version="1.2")
    header.offsets, header.scales = np.floor(points[:, :3].min(axis=0)), np.full(3, 0.001)
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = points[:, :3].T
    cloud.intensity = points[:, 3].astype(np.uint16)
    cloud.write(path)


def _block(rng: np.random.Generator, side: float, returns: int, corner: Floats) -> tuple[Floats, Objects]:
    slope, phase = rng.uniform(-0.08, 0.08, 2), rng.uniform(0, 6)

    def ground(xy: Floats) -> Floats:
        return np.asarray(xy @ slope + 0.4 * np.sin(xy[..., 0] / 11 + phase))

    xy = rng.uniform(0, side, (int(1.2 * side**2), 2))
    parts = [np.column_stack([xy, ground(xy)])]
    # One thing to a plot, so that none overlap. Vehicles gather along one street and leave most tiles empty.
    plots = np.indices((int(side / 7),) * 2).reshape(2, -1).T * 7.0 + 3.5
    on_street = np.abs(plots[:, 1] - rng.uniform(0.2, 0.8) * side) < 5
    boxes, classes = [], []
    for plot, is_street in zip(plots + rng.uniform(-0.5, 0.5, plots.shape), on_street, strict=True):
        count = int(rng.integers(returns // 4, returns))
        yaw, floor = rng.uniform(-np.pi, np.pi), float(ground(plot))
        if rng.random() < (0.7 if is_street else 0.02):
            label = int(rng.random() < 0.2)
            size = _SIZES[label] * rng.uniform(0.9, 1.1, 3)
            boxes.append([*plot, floor + size[2] / 2, *size, yaw])
            classes.append(label)
            shape = _vehicle(rng, count, size, has_bonnet=label == 0)
        elif rng.random() < 0.25:
            shape = _clutter(rng, count)
        else:
            continue
        parts.append(np.column_stack([rotate(shape[:, :2], yaw) + plot, shape[:, 2] + floor]))
    points = np.concatenate(parts)
    points += rng.normal(0, 0.03, points.shape) + corner
    objects = Objects.of(boxes, classes, [False] * len(boxes))
    objects.boxes[:, :3] += corner
    return np.column_stack([points, rng.uniform(20, 200, len(points))]), objects


def _vehicle(rng: np.random.Generator, count: int, size: Floats, *, has_bonnet: bool) -> Floats:
    """Points on the roof and sides."""
    unit = rng.uniform(-0.5, 0.5, (count, 3))
    face = rng.choice(3, count, p=[0.15, 0.4, 0.45])
    unit[np.arange(count), face] = np.where(face == 2, 0.5, rng.choice([-0.5, 0.5], count))
    unit[:, 2] += 0.5
    if has_bonnet:
        unit[:, 2] *= np.where(np.abs(unit[:, 0]) > 0.27, 0.6, 1)
    return np.asarray(unit * size)


def _clutter(rng: np.random.Generator, count: int) -> Floats:
    """A bush, a tree or a wall."""
    blob = rng.normal(0, 1, (count, 3))
    kind = rng.integers(3)
    if kind == 0:
        return np.column_stack([blob[:, 0], 0.6 * blob[:, 1], 0.6 * np.abs(blob[:, 2])])
    if kind == 1:
        return blob * [1.0, 1.0, 1.2] + [0, 0, 5]
    return rng.uniform([-2.8, -0.1, 0], [2.8, 0.1, 2.2], blob.shape)
