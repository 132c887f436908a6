"""Scoring, training and embedding, beside the same networks in plain float32. It uses a GPU where there is one."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from benchmarks.inputs import street_model
from benchmarks.measure import Line, Setup, once, peak_memory, timed
from benchmarks.projects import ground
from nextlabel.formats.bundle import write_bundle
from nextlabel.formats.cloud_dataset import read_cloud_dataset
from nextlabel.formats.drive import open_footage
from nextlabel.formats.drive_dataset import read_drive_dataset
from nextlabel.formats.images import Pixels, network_pixels
from nextlabel.formats.tiled_cloud import TiledCloud, write_tiled_cloud
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.tiling import Tiling
from nextlabel.models import scoring, sparse
from nextlabel.models.backbone import Backbone, frame_features, load_backbone
from nextlabel.models.devices import best_device, device_name
from nextlabel.models.frame_model import DriveLabels, train_frame_model
from nextlabel.models.inputs import CloudLabels, batch_points, levelled_points
from nextlabel.models.scoring import evaluate, predict_clouds
from nextlabel.models.training import TrainingOptions, train_detector
from nextlabel.models.weights import load_detector


@contextmanager
def _plain_spconv(threads: int) -> Iterator[None]:
    """Our own loop and weights, with spconv's layers, in float32 and with nothing folded."""
    usual = torch.get_num_threads()
    torch.set_num_threads(threads)
    with (
        patch("torch.autocast", lambda *_, **__: nullcontext()),
        patch("nextlabel.models.scoring.fold_batch_norms", lambda network: None),
        patch.object(sparse._SparseConv, "forward", sparse._SparseConv.with_spconv),
    ):
        yield
    torch.set_num_threads(usual)


def _street(setup: Setup, split: str) -> list[CloudLabels]:
    folder, clouds = street_model(setup).parent / "clouds", read_cloud_dataset(setup.data / "street").clouds
    tiled = [(TiledCloud(folder / str(n)), each.objects) for n, each in enumerate(clouds) if each.split == split]
    return [CloudLabels(cloud, objects, np.ones(len(cloud), bool)) for cloud, objects in tiled]


def _score(weights: Path, clouds: list[TiledCloud], out: Path) -> None:
    write_bundle(out, predict_clouds(load_detector(weights), clouds))


def _beside_spconv(name: str, tiles: int, make: Callable[[], Callable[[], object]]) -> Line:
    """spconv's CPU build is right only on one thread, and is timed on the number that suits it best all the same."""
    seconds, times = timed(make(), 12)[0], {}
    for threads in {1, torch.get_num_threads()}:
        with _plain_spconv(threads):
            times[threads] = timed(make(), 12)[0]
    note = f"{tiles / seconds:,.0f} a second; {times[1] / seconds:.1f}x spconv on one thread"
    return Line(f"{name} on {device_name(best_device())}", seconds, "spconv", min(times.values()), note)


def _network_alone(weights: Path, tiles: list[Floats]) -> Callable[[], object]:
    network, device = load_detector(weights).members[0], best_device()
    scoring.fold_batch_norms(network)
    size = 32 if device.type == "cpu" else 512
    batches = [batch_points(tiles[start : start + size], device) for start in range(0, len(tiles), size)]
    return torch.inference_mode()(lambda: [network(*batch).logits.cpu() for batch in batches])


def _scoring(setup: Setup, name: str, clouds: list[TiledCloud]) -> Iterator[Line]:
    weights = street_model(setup) / "weights.safetensors"
    tiles = [points for cloud in clouds for points in levelled_points(cloud, range(len(cloud)), 32)]
    work = f"{len(tiles):,} {name} tiles"
    yield _beside_spconv(f"The network alone, {work}", len(tiles), partial(_network_alone, weights, tiles))
    yield _beside_spconv(
        f"All of scoring, {work}", len(tiles), lambda: partial(_score, weights, clouds, setup.scratch / "outputs")
    )


def _scoring_memory(setup: Setup, name: str, points: Floats) -> Line:
    """In a process of its own."""
    write_tiled_cloud(np.array_split(points, len(points) // 10**6 + 1), Tiling(), setup.scratch / "cloud", name)
    paths = street_model(setup) / "weights.safetensors", setup.scratch / "cloud", setup.scratch / "outputs"
    with (
        psutil.Popen([sys.executable, "-m", __name__, *paths], stdout=subprocess.DEVNULL) as process,
        peak_memory(process) as peak,
    ):
        seconds, status = once(process.wait)
    assert not status
    return Line(f"Scoring {name}, with start-up", seconds, note=str(peak))


def _training(setup: Setup) -> Line:
    """Only on a GPU: spconv's CPU build cannot run backward."""
    pool, test = _street(setup, "pool"), [(each.cloud, each.objects) for each in _street(setup, "test")]
    classes = read_cloud_dataset(setup.data / "street").classes
    options, runs = TrainingOptions([None] * len(classes), effort=2 * setup.scale), []
    for way in (nullcontext(), _plain_spconv(torch.get_num_threads())):
        with way:
            seconds, detector = once(partial(train_detector, pool, Tiling(), options, lambda done: None))
            runs.append((seconds, evaluate(detector, test, classes)[0].by_class["car"]))
    return Line(
        "Training on all of `street`",
        runs[0][0],
        "spconv",
        runs[1][0],
        f"Car AP50 {runs[0][1]:.3f} and {runs[1][1]:.3f}",
    )


@torch.inference_mode()
def _eager_features(backbone: Backbone, frames: list[Pixels]) -> Floats:
    batches = (torch.from_numpy(np.stack(frames[start : start + 32])) for start in range(0, len(frames), 32))
    return np.concatenate([backbone(batch.to(best_device())).cpu().numpy() for batch in batches])


def _embedding(setup: Setup) -> Line:
    """Each way's features then train a head on every tenth frame, which is scored on the rest."""
    dataset, pixels, labels = read_drive_dataset(setup.data / "signs"), [], []
    for drive in dataset.of("initial", "stream"):
        for shot in open_footage(drive.path).shots():
            if len(pixels) < setup.sized(4000, 200) and shot.number % 3 == 0:
                pixels.append(network_pixels(shot.picture()))
                labels.append(drive.labels[shot.number])
    eager, weights = (
        Backbone("resnet18").eval(),
        load_file(hf_hub_download("timm/resnet18.tv_in1k", "model.safetensors")),
    )
    eager.load_state_dict(weights, strict=False)
    ours = partial(frame_features, load_backbone("resnet18", None), pixels, lambda count: None)
    (seconds, features), (theirs, their_features) = map(
        once, (ours, partial(_eager_features, eager.to(best_device()), pixels))
    )
    rows, scores = np.arange(len(labels)), []
    for each in (features, their_features):
        taught, rest = (
            DriveLabels(each, rows * 10.0, np.where(mask, labels, -1)) for mask in (rows % 10 == 0, rows % 10 > 0)
        )
        model = train_frame_model(
            [taught], len(dataset.classes), "", steps=None, seed=0, report=lambda _: None, outputs=()
        )
        scores.append(model.evaluate([rest], dataset.classes)[0].mean)
    note = f"{len(pixels) / seconds:,.0f} a second; accuracy {scores[0]:.3f} and {scores[1]:.3f}"
    return Line(
        f"Embedding {len(pixels):,} frames on {device_name(best_device())}", seconds, "Eager float32", theirs, note
    )


def run(setup: Setup) -> Iterator[Line]:
    street = [each.cloud for each in _street(setup, "pool")]
    yield from _scoring(setup, "`street`", street[: setup.sized(len(street))])
    plots = read_cloud_dataset(setup.data / "forest").clouds
    forest = [write_tiled_cloud(each.file.chunks(), Tiling(), setup.scratch / each.name, each.name) for each in plots]
    yield from _scoring(setup, "`forest`", forest)
    for tiles in (setup.sized(5000, 10), setup.sized(50_000, 100)):
        yield _scoring_memory(setup, f"{tiles:,} tiles of one cloud", ground(tiles, 100))
    yield _scoring_memory(setup, f"one tile of {setup.sized(30_000_000):,} points", ground(1, setup.sized(30_000_000)))
    if torch.cuda.is_available():
        yield _training(setup)
    yield _embedding(setup)


if __name__ == "__main__":
    _score(Path(sys.argv[1]), [TiledCloud(Path(sys.argv[2]))], Path(sys.argv[3]))
