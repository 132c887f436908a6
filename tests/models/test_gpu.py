"""The CUDA path against the CPU's. Run with `pytest -m gpu`."""

import copy
from contextlib import nullcontext

import numpy as np
import pytest
import torch

from nextlabel.formats.dataset import read_dataset
from nextlabel.formats.tiled_cloud import write_tiled_cloud
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.augmentation import Augmenter
from nextlabel.models.backbone import frame_features, load_backbone
from nextlabel.models.devices import best_device
from nextlabel.models.inputs import CloudLabels, batch_points, load_examples
from nextlabel.models.loss import detection_loss
from nextlabel.models.scoring import evaluate
from nextlabel.models.training import TrainingOptions, train_detector
from nextlabel.models.weights import load_detector, save_detector
from tests.footage import pictures

pytestmark = pytest.mark.gpu


def labelled(dataset, folder, *splits):
    wanted = [each for each in dataset.clouds if each.split in splits]
    tiled = [write_tiled_cloud(each.file.chunks(), Tiling(), folder / each.name, each.name) for each in wanted]
    return [CloudLabels(c, each.objects, np.ones(len(c), bool)) for c, each in zip(tiled, wanted, strict=True)]


def car_score(detector, clouds, classes):
    return evaluate(detector, [(each.cloud, each.objects) for each in clouds], classes)[0].by_class["car"]


@pytest.fixture(scope="module")
def clouds(scene, tmp_path_factory):
    return labelled(read_dataset(scene), tmp_path_factory.mktemp("tiles"), "pool", "validation", "test")


@pytest.fixture(scope="module")
def detector(clouds):
    return train_detector(clouds[:4], Tiling(), TrainingOptions([None, None], steps=350), lambda done: None)


def test_weights_that_were_trained_on_the_gpu_score_the_same_on_the_cpu(detector, clouds, tmp_path):
    save_detector(detector, tmp_path / "weights")
    scores = [
        car_score(each, clouds[4:], ["car", "van"]) for each in (detector, load_detector(tmp_path / "weights").cpu())
    ]
    assert detector.device.type == best_device().type
    assert scores[0] == pytest.approx(scores[1], abs=0.05)
    assert scores[0] > 0.7


def test_the_whole_networks_outputs_and_gradients_match_the_cpus(detector, clouds, monkeypatch):
    monkeypatch.setattr("nextlabel.models.voxelnet.fast_precision", lambda device: nullcontext())
    examples, results = load_examples(clouds[:1], 32, np.random.default_rng(0)), []
    views = list(map(Augmenter(detector.config, examples, np.random.default_rng(0)), examples[:16]))
    for device in (torch.device("cpu"), best_device()):
        network = copy.deepcopy(detector.members[0]).to(device).train()
        network.zero_grad()
        maps = network(*batch_points([view.points for view in views], device))
        detection_loss(detector.config, maps, views).backward()
        results.append(
            [each.detach().cpu() for each in (maps.logits, maps.boxes, *(p.grad for p in network.parameters()))]
        )
    for on_cpu, on_gpu in zip(*results, strict=True):
        assert (on_cpu - on_gpu).norm() < 0.03 * on_cpu.norm() + 1e-5  # cuDNN may use TensorFloat-32


def test_frame_features_match_the_cpus():
    backbone = load_backbone("resnet18", None)
    on_gpu, on_cpu = (
        frame_features(each, pictures(300), lambda _: None) for each in (backbone, copy.deepcopy(backbone).cpu())
    )
    assert np.linalg.norm(on_gpu - on_cpu) < 0.03 * np.linalg.norm(on_cpu)


def test_a_gpu_that_is_nearly_full_still_embeds_every_frame(caplog):
    backbone, frames = load_backbone("resnet18", None), np.zeros((512, 480, 640, 3), np.uint8)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 2**29
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(0).total_memory)
    try:
        assert frame_features(backbone, frames, lambda _: None).shape == (512, 960)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "ran out of memory" in caplog.text


@pytest.mark.long
def test_street_trains_to_the_cpus_score(shared, tmp_path):
    dataset = read_dataset(shared / "data/street")
    options = TrainingOptions([None] * len(dataset.classes), effort=2, seed=1)
    trained = train_detector(labelled(dataset, tmp_path, "pool"), Tiling(), options, lambda done: None)
    assert car_score(trained, labelled(dataset, tmp_path, "test"), dataset.classes) > 0.70  # 0.74 ± 0.02 on the CPU
