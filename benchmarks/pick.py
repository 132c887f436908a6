"""Can `nextlabel pick` keep up with a camera? Usage: python benchmarks/pick.py DATASET [FRAMES]

The data set's initial drives train a model. Its stream drives, looped, become one 240 x 151 video.
"""

import itertools
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import psutil

from nextlabel.edge.network import Network, frame_inputs
from nextlabel.formats.drive import open_footage
from nextlabel.formats.drive_dataset import DriveDataset, read_drive_dataset
from nextlabel.formats.images import network_pixels
from nextlabel.models.backbone import frame_features, load_backbone
from nextlabel.models.frame_model import DriveLabels, export_onnx, train_frame_model
from nextlabel.selection import STRATEGIES
from nextlabel.selection.one_pass import Quota
from nextlabel.selection.pool import Options, Scenario
from nextlabel.selection.streaming import open_pass

SIZE = (240, 151)
TIMED_FRAMES = 3000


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


def time_selection(model: Path, video: Path) -> None:
    network = Network(model)
    shots = itertools.islice(open_footage(video).shots(), TIMED_FRAMES)
    frames, spent = [], 0.0
    for shot in shots:
        picture, start = shot.picture(), time.perf_counter()
        frames.append(frame_inputs(network, picture, shot.time, network.outputs))
        spent += time.perf_counter() - start
    print(f"network: {1000 * spent / len(frames):.2f} ms a frame")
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
            print(f"{name} in {scenario}: {(time.perf_counter() - start) / spent:.1%} of the network's time")


def time_command(model: Path, video: Path, count: int, out: Path) -> None:
    command = [sys.executable, "-m", "nextlabel.cli", "pick", video, "--model", model, "--fraction", "0.1"]
    start, memory = time.perf_counter(), []
    with subprocess.Popen([*command, "--out", out]) as process:
        while process.poll() is None:
            memory.append(psutil.Process(process.pid).memory_info().rss / 2**20)
            time.sleep(0.5)
    print(f"pick: {count / (time.perf_counter() - start):.0f} frames a second over {count:,} frames")
    print("peak MB in each tenth of the run:", *(f"{part.max(initial=0):.0f}" for part in np.array_split(memory, 10)))


if __name__ == "__main__":
    labelled, frame_count = read_drive_dataset(Path(sys.argv[1])), int(sys.argv[2]) if sys.argv[2:] else 100_000
    with TemporaryDirectory() as scratch:
        model_file, video_file = Path(scratch, "model.onnx"), Path(scratch, "camera.mp4")
        write_model(labelled, model_file)
        write_video(labelled, video_file, frame_count)
        time_selection(model_file, video_file)
        time_command(model_file, video_file, frame_count, Path(scratch, "picks"))
