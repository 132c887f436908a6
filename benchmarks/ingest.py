"""Ingest through the API, beside only decoding the same file."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import av
import laspy
import numpy as np

from benchmarks.measure import Line, Peak, Setup, duration, once, peak_memory
from benchmarks.projects import CLASSES, serving
from nextlabel.schemas.sources import SourceRead

_CLIP_SECONDS, _RATE = 10, 30


def _write_survey(setup: Setup, path: Path, count: int) -> None:
    """A real airborne plot, repeated side by side."""
    plot = laspy.read(max((setup.data / "forest/clouds").iterdir(), key=lambda each: each.stat().st_size))
    points, east, north = plot.points, plot.X - plot.X.min(), plot.Y - plot.Y.min()
    with laspy.open(path, "w", header=plot.header, do_compress=True) as writer:
        for copy, start in enumerate(range(0, count, len(points))):
            points.X, points.Y = east + copy % 40 * east.max(), north + copy // 40 * north.max()
            writer.write_points(points[: count - start])


def _write_drive(path: Path, seconds: int) -> None:
    """A clip of drifting texture at about a dashboard camera's bit rate, repeated."""
    rng, clip = np.random.default_rng(0), path.with_stem("clip")
    texture = rng.integers(0, 256, (60, 140, 3), np.uint8)
    scene = av.VideoFrame.from_ndarray(texture).reformat(3200, 1080, "rgb24", interpolation="BICUBIC").to_ndarray()
    with av.open(clip, "w") as container:
        options = {"preset": "veryfast", "g": "60", "b": "6M"}
        stream = container.add_stream("libx264", _RATE, options, width=1920, height=1080)
        for number in range(_CLIP_SECONDS * _RATE):
            view = scene[:, 4 * number :][:, :1920] // 8 * 7 + rng.integers(0, 12, (1080, 1920, 1), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view)))
        container.mux(stream.encode())
    with av.open(path, "w") as container:
        for start in range(0, seconds, _CLIP_SECONDS):
            with av.open(clip) as original:
                stream = stream if start else container.add_stream_from_template(original.streams[0])
                for packet in filter(lambda each: each.size, original.demux()):
                    shift = round(start / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    container.mux(packet)


def _made(path: Path, write: Any) -> Path:
    if not path.exists():
        write(unfinished := path.with_stem("unfinished"))
        unfinished.rename(path)
    return path


def _decode_cloud(path: Path) -> None:
    with laspy.open(path, laz_backend=laspy.LazBackend.LazrsParallel) as reader:
        for _ in reader.chunk_iterator(1_000_000):
            pass


def _decode_video(path: Path) -> None:
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def _ingest(setup: Setup, kind: str, path: Path) -> tuple[float, float, Peak, float]:
    """The seconds to upload and then to ingest, the memory, and the disk used as a share of the file."""
    with serving(setup.scratch / kind) as service:
        project = service.client.create_project("ingest", kind, CLASSES)
        time.sleep(8)  # until the workers have started
        with peak_memory(service.process, *service.process.children(recursive=True)) as peak:
            sending, source = once(partial(service.client.upload, f"{project.path}/sources", SourceRead, path))
            seconds, _ = once(partial(service.client.wait, source.job_id))
        disk = sum(each.stat().st_size for each in service.folder.rglob("*") if each.is_file())
    return sending, seconds, peak, disk / path.stat().st_size


def run(setup: Setup) -> Iterator[Line]:
    count, length = setup.sized(100_000_000), setup.sized(3600, _CLIP_SECONDS)
    cloud = _made(setup.cache / f"survey-{count}.laz", partial(_write_survey, setup, count=count))
    video = _made(setup.cache / f"drive-{length}.mp4", partial(_write_drive, seconds=length))
    for work, kind, path, peer, decode in (
        (f"A LAZ of {count:,} points", "point_cloud", cloud, "laspy", _decode_cloud),
        (f"{length // 60} minutes of 1080p H.264", "image", video, "PyAV", _decode_video),
    ):
        sending, seconds, peak, disk = _ingest(setup, kind, path)
        note = (
            f"{peak}; disk {disk:.2f}x the file; its {path.stat().st_size / 1e9:.2f} GB upload took {duration(sending)}"
        )
        yield Line(work, seconds, f"Decoding with {peer}", once(partial(decode, path))[0], note)
