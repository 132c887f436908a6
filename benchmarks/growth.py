"""Everything else, on a usual input and on one ten times as large. It should take at most about ten times as long."""

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pye57
from PIL import Image
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from benchmarks.measure import COMMAND, Line, Setup, once
from benchmarks.projects import CARS, CLASSES, Service, ground, serving, tile_project
from nextlabel.client import ApiError, Project
from nextlabel.formats.images import image_bytes
from nextlabel.formats.tables import csv_text
from nextlabel.geometry.arrays import Floats
from nextlabel.schemas.sources import Formats
from nextlabel.selection import STRATEGIES
from nextlabel.simulation.synthetic import write_las

Times = Iterator[tuple[str, float]]


def _seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    return once(partial(work, *arguments, **options))[0]


def _command(service: Service, *arguments: object) -> None:
    command = [COMMAND, *map(str, arguments), "--server", service.url, "--token", service.token]
    subprocess.run(command, check=True, capture_output=True)


def _write_e57(path: Path, points: Floats) -> None:
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw({f"cartesian{axis}": column.copy() for axis, column in zip("XYZ", points.T, strict=False)})


def _write_ply(path: Path, points: Floats, text: bool) -> None:
    PlyData([PlyElement.describe(np.rec.fromarrays(points.T, names="x,y,z,intensity"), "vertex")], text).write(path)


_CLOUD_WRITERS: dict[str, Callable[[Path, Floats], object]] = {
    "cloud.las": write_las,
    "cloud.laz": write_las,
    "cloud.e57": _write_e57,
    "cloud.npy": np.save,
    "cloud.bin": lambda path, points: points.astype("<f4").tofile(path),
    "cloud.xyz": partial(np.savetxt, fmt="%.3f"),
    "binary.ply": partial(_write_ply, text=False),
    "text.ply": partial(_write_ply, text=True),
    **{
        f"{each.value}.pcd": lambda path, points, each=each: PointCloud.from_xyzi_points(points).save(path, each)
        for each in (Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED)
    },
}


def _clouds(service: Service, size: int, scratch: Path) -> Times:
    points = ground(size // 100, 2000)
    points[:, :2] -= points[0, :2]
    for name, write in _CLOUD_WRITERS.items():
        write(scratch / name, points)
        project = service.client.create_project(name, "point_cloud", CLASSES)
        yield f"Ingest `{name}`", _seconds(project.upload, scratch / name)
    with ZipFile(scratch / "scans.zip", "w") as archive:
        for number in range(size // 100):
            archive.writestr(f"{number}.bin", (points[:1000] + number).astype("<f4").tobytes())
    project = service.client.create_project("scans", "point_cloud", CLASSES)
    yield "`nextlabel upload` of many scans", _seconds(_command, service, "upload", project.id, scratch / "scans.zip")
    yield "Select among many scans", _seconds(project.select, size=size // 1000)


def _frame_project(service: Service, size: int, scratch: Path) -> tuple[Project, float]:
    project, rng = service.client.create_project("frames", "image", CLASSES, external=True), np.random.default_rng(0)
    with ZipFile(scratch / "drive.zip", "w") as archive:
        for number in range(size):
            archive.writestr(f"{number}.jpg", image_bytes(Image.new("RGB", (64, 48), number), "jpeg"))
    seconds = _seconds(project.upload, scratch / "drive.zip")
    passes = rng.dirichlet(np.ones(len(CLASSES)), (size, 10))
    project.upload_outputs(
        item_ids=service.client.request("GET", f"{project.path}/frames").json()["items"][0]["id"] + np.arange(size),
        embeddings=rng.normal(size=(size // 10 + 1, 128)).repeat(10, axis=0)[:size] + rng.normal(0, 0.3, (size, 128)),
        probabilities=passes.mean(axis=1),
        passes=passes,
        losses=rng.random(size),
    )
    return project, seconds


def _strategies(project: Project, noun: str, batch: int) -> Times:
    scenarios = ["pool", "stream_batch", "stream"] if noun == "frames" else ["pool"]
    for name, scenario in ((name, scenario) for name in STRATEGIES for scenario in scenarios):
        try:
            seconds = _seconds(project.select, strategy=name, scenario=scenario, size=batch)
        except ApiError as error:
            if error.status not in (409, 422):  # it does not work on such a project, or in that scenario
                raise
        else:
            yield f"`{name}` on {noun}, in `{scenario}`", seconds


def _exchanges(service: Service, project: Project, noun: str, batch: int, scratch: Path) -> Times:
    """Each export is imported again, where its format can be."""
    formats = service.client.get(f"{project.path}/formats", Formats)
    for name in formats.exports:
        seconds, file = once(partial(project.export, scratch, format=name))
        yield f"Export {noun} as `{name}`", seconds
        if name in formats.imports:
            yield f"Import {noun} from `{name}`", _seconds(project.import_labels, file, format=name, covers="none")
    yield f"Export predictions for {noun}", _seconds(project.export, scratch, predictions=True)
    yield f"`Project.items` of {noun}", _seconds(list, project.items())
    yield f"`nextlabel export` of {noun}", _seconds(_command, service, "export", project.id, "--out", scratch)
    yield f"`nextlabel status` of {noun}", _seconds(_command, service, "status", project.id)
    yield f"`nextlabel select` of {noun}", _seconds(_command, service, "select", project.id, "--size", batch)
    seconds, round_ = once(partial(project.open_round, project.select(strategy="random", size=batch // 5).id))
    yield f"Open a round of {noun}", seconds
    for name in formats.packages[:2]:
        seconds, file = once(partial(service.client.package, round_.id, name, scratch))
        yield f"Package {noun} as `{name}`", seconds
    yield f"Return a package of {noun}", _seconds(service.client.return_package, round_.id, file, accept_unchanged=True)


def _everything(folder: Path, size: int) -> Times:
    """`size` items, of which a tenth are labelled and a twentieth are picked. A cloud has 20 points for each."""
    folder.mkdir()
    with serving(folder / "service") as service:
        tiles, _ = tile_project(service, size, folder)
        service.answer(tiles, size // 10, boxes=CARS)
        yield from _strategies(tiles, "tiles", size // 20)
        yield from _exchanges(service, tiles, "tiles", size // 20, folder)
        frames, seconds = _frame_project(service, size, folder)
        yield "Ingest a zip of images", seconds
        rows = [["drive", number, CLASSES[number % 3]] for number in range(0, size, 10)]
        (folder / "known.csv").write_text(csv_text([["drive", "frame", "label"], *rows]))
        frames.import_labels(folder / "known.csv")
        yield from _strategies(frames, "frames", size // 20)
        yield from _exchanges(service, frames, "frames", size // 20, folder)
        yield from _clouds(service, size, folder)


def run(setup: Setup) -> Iterator[Line]:
    size = setup.sized(5000, 1000)
    usual = dict(_everything(setup.scratch / "usual", size))
    for work, seconds in _everything(setup.scratch / "large", 10 * size):
        yield Line(f"{work}, {10 * size:,} items", seconds, f"At {size:,}", usual[work])
