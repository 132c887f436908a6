"""Can `nextlabel pick` keep up with a camera? `minicar`'s drives, looped, become one 240 x 151 video."""

import itertools
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import psutil

from benchmarks.measure import COMMAND, Line, Setup, once, peak_memory
from nextlabel.choices import Scenario
from nextlabel.edge.network import Network, frame_inputs
from nextlabel.formats.drive import open_footage
from nextlabel.formats.drive_dataset import DriveDataset, read_drive_dataset
from nextlabel.formats.images import network_pixels
from nextlabel.models.backbone import frame_features, load_backbone
from nextlabel.models.frame_model import DriveLabels, export_onnx, train_frame_model
from nextlabel.selection import STRATEGIES
from nextlabel.selection.one_pass import Quota
from nextlabel.selection.pool import Options
from nextlabel.selection.streaming import open_pass

SIZE = (240, 151)


def write_model(dataset: DriveDataset, path: Path) -> None:
    backbone, drives = load_backbone("resnet18", None), []
    for drive in dataset.of("initial"):
        pixels = (network_pixels(shot.picture()) for shot in open_footage(drive.path).shots())
        features = frame_features(backbone, pixels, lambda count: None)
        labels = np.array([drive.labels.get(number, -1) for number in range(len(features))])
        drives.append(DriveLabels(features, np.array([shot.time for shot in open_footage(drive.path).shots()]), labels))
    model = train_frame_model(
        drives, len(dataset.classes), "", steps=None, seed=0, report=lambda _: None, outputs=["losses"]
    )
    export_onnx(backbone, model.head, path, {})


def write_video(dataset: DriveDataset, path: Path, count: int) -> None:
    shots = (shot for drive in itertools.cycle(dataset.of("stream")) for shot in open_footage(drive.path).shots())
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = *SIZE, "yuv444p"
        for shot in itertools.islice(shots, count):
            container.mux(stream.encode(av.VideoFrame.from_image(shot.picture())))
        container.mux(stream.encode())


def time_selection(model: Path, video: Path) -> Line:
    network = Network(model)
    shots = open_footage(video).shots()
    frames, spent = [], 0.0
    for shot in shots:
        picture, start = shot.picture(), time.perf_counter()
        frames.append(frame_inputs(network, picture, shot.time, network.outputs))
        spent += time.perf_counter() - start
    shares = {}
    for name in (
        name for name, strategy in STRATEGIES.items() if strategy.method and strategy.needs <= network.outputs
    ):
        for scenario in (Scenario.STREAM_BATCH, Scenario.STREAM):
            one_pass = open_pass(STRATEGIES[name], Quota(fraction=0.1, length=len(frames)), Options(scenario=scenario))
            start = time.perf_counter()
            for number, frame in enumerate(frames):
                one_pass.push(number, frame)
                one_pass.held()
            one_pass.finish()
            shares[name, scenario] = (time.perf_counter() - start) / spent
    note = f"Selection adds {shares['auto', 'stream_batch']:.1%} with `auto`, and at most {max(shares.values()):.1%}"
    return Line("The device's network, on one frame", spent / len(frames), note=note)


def time_command(model: Path, video: Path, count: int, out: Path) -> Line:
    command = [COMMAND, "pick", video, "--model", model, "--fraction", "0.1", "--out", out]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process, peak_memory(process) as peak:
        seconds, status = once(process.wait)
    assert not status
    return Line(f"`nextlabel pick`, 10% of {count:,} frames", seconds, note=f"{count / seconds:.0f} a second; {peak}")


def run(setup: Setup) -> Iterator[Line]:
    dataset, count = read_drive_dataset(setup.data / "minicar"), setup.sized(3000, 100)
    model, video = setup.scratch / "model.onnx", setup.scratch / "camera.mp4"
    write_model(dataset, model)
    write_video(dataset, video, count)
    yield time_selection(model, video)
    yield time_command(model, video, count, setup.scratch / "picks")
