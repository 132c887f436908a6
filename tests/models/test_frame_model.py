import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from scipy.stats import spearmanr

from nextlabel.edge.network import Network
from nextlabel.errors import Conflict
from nextlabel.formats.images import network_pixels
from nextlabel.models.backbone import frame_features, load_backbone
from nextlabel.models.frame_model import DriveLabels, export_onnx, train_frame_model
from nextlabel.models.spreading import spread_labels
from nextlabel.models.weights import load_frame_model, save_frame_model
from tests.footage import CLASSES, label_of, pictures


def stills(features, labels):
    return DriveLabels(features, np.arange(len(labels)), labels)


def train(drives, **options):
    return train_frame_model(drives, 3, "any", steps=None, seed=0, report=lambda done: None, **options)


def test_the_device_model_gives_what_the_server_computes(tmp_path):
    backbone, images = load_backbone("resnet18", None), list(map(Image.fromarray, pictures(45)))
    features = frame_features(backbone, map(network_pixels, images), lambda count: None)
    labels = np.array([CLASSES.index(label_of(frame)) for frame in range(45)])
    model = train([stills(features[:30], labels[:30])], outputs=())
    assert model.evaluate([stills(features[30:], labels[30:])], CLASSES)[0].mean > 0.9

    export_onnx(backbone, model.head, tmp_path / "model.onnx", {})
    network, [on_server] = Network(tmp_path / "model.onnx"), model.predict(features[40:41])
    for name, values in network.run(images[40], list(on_server)).items():
        assert np.abs(values - on_server[name]).max() < 0.05 * max(np.abs(values).max(), 1), name


@pytest.mark.parametrize("content", [None, {"conv1.weight": torch.zeros(1)}])
def test_missing_or_wrong_weights_are_refused_with_how_to_get_them(tmp_path, content):
    if content:
        save_file(content, tmp_path / "resnet34.safetensors")
    with pytest.raises(Conflict, match=r"huggingface\.co/timm/resnet34.*NEXTLABEL_WEIGHTS_DIR"):
        load_backbone("resnet34", tmp_path)


def test_the_loss_module_ranks_hard_frames_above_easy_ones():
    rng = np.random.default_rng(0)
    labels, hard = rng.integers(3, size=1200), rng.random(1200) < 0.3
    features = rng.normal(size=(3, 960))[np.where(hard, 0, labels)] + rng.normal(size=960) * hard[:, None]
    features += 0.1 * rng.normal(size=(1200, 4)) @ rng.normal(size=(4, 960))
    [outputs] = train([stills(features[:900], labels[:900])], outputs=["losses"]).predict(features[900:])
    actual = -np.log(outputs["probabilities"][np.arange(300), labels[900:]])
    assert spearmanr(outputs["losses"], actual).statistic > 0.5


def test_pool_samplers_single_out_a_kind_of_frame_that_has_no_labels_and_survive_saving(tmp_path):
    rng = np.random.default_rng(0)
    kinds = np.arange(400) % 4
    features = np.abs(rng.normal(size=(4, 960))[kinds] + 0.3 * rng.normal(size=(400, 960)))
    model = train([stills(features, np.where((kinds < 3) & (np.arange(400) < 300), kinds, -1))])
    save_frame_model(model, tmp_path / "weights")
    [outputs] = load_frame_model(tmp_path / "weights").predict(features)
    for name, values in next(model.predict(features)).items():
        np.testing.assert_array_equal(outputs[name], values)
    for name in ("vaal_scores", "ta_vaal_scores"):
        assert outputs[name][kinds == 3].mean() > outputs[name][kinds < 3].mean()
    graph = outputs["graph_embeddings"]
    to_labelled = np.linalg.norm(graph[300:, None] - graph[:300][kinds[:300] < 3], axis=2).min(axis=1)
    assert kinds[300:][to_labelled.argmax()] == 3


def test_a_label_spreads_to_like_neighbours_and_stops_at_a_cut_another_label_or_half_a_second():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4, 64)).repeat(20, axis=0) + rng.normal(0, 0.1, (80, 64))
    labels, times = np.full(80, -1), np.arange(80) / 10
    labels[[18, 50, 52]] = 0, 1, 2
    rows, classes, weights = spread_labels(features, times, labels)
    reach = [sorted(rows[classes == each]) for each in range(3)]
    assert reach == [list(range(13, 20)), list(range(45, 52)), list(range(51, 58))]
    assert np.bincount(rows, weights).max() == pytest.approx(1)
    assert spread_labels(rng.permutation(features), times, labels)[0].tolist() == [18, 50, 52]
