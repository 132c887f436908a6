"""Generated video and images."""

import io
import zipfile
from fractions import Fraction

import av
import numpy as np
from PIL import Image

CLASSES = ["bars", "dots", "plain"]


def picture(label, seed=0):
    """A pattern that a pretrained network tells from the others, and that differs for every seed."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((48, 64)) + rng.integers(8, size=(2, 1, 1))
    pattern = {"bars": x % 8 < 4, "dots": (x % 12 < 4) & (y % 12 < 4), "plain": x < 0}[label]
    return np.where(pattern[..., None], rng.integers(150, 256, 3), rng.integers(0, 100, 3)).astype(np.uint8)


def label_of(frame):
    return CLASSES[frame // 5 % 3]


def pictures(count, seed=0):
    return [picture(label_of(frame), 1000 * seed + frame) for frame in range(count)]


def write_video(path, frames, milliseconds=None, **options):
    """H.264 with B-frames and a key frame every 12, at 10 frames a second unless times are given."""
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream("libx264", 10, {"g": "12", "crf": "12"}, width=64, height=48)
        stream.codec_context.time_base = Fraction(1, 1000)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = 100 * number if milliseconds is None else milliseconds[number]
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decoded(path):
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def encoded(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def write_drives(folder):
    (folder / "drives").mkdir(parents=True)
    drives = {"first": "initial", "one": "stream", "two": "stream", "check": "validation", "final": "test"}
    labels = ["drive,frame,label"]
    for seed, (name, split) in enumerate(drives.items()):
        count = 50 if split == "stream" else 20
        write_video(folder / "drives" / f"{name}.mp4", pictures(count, seed))
        labels += [f"{name},{frame},{label_of(frame)}" for frame in range(count)]
    (folder / "labels.csv").write_text("\n".join(labels) + "\n")
    (folder / "splits.csv").write_text("drive,split\n" + "".join(f"{name},{split}\n" for name, split in drives.items()))
    return folder
