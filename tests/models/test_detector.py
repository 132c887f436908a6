import copy
from collections import ChainMap
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from nextlabel.errors import Conflict
from nextlabel.formats.dataset import read_dataset
from nextlabel.formats.tiled_cloud import write_tiled_cloud
from nextlabel.geometry.boxes import Objects, in_footprint, iou_3d
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.augmentation import Augmenter
from nextlabel.models.box_coding import decode, encode
from nextlabel.models.config import DetectorConfig
from nextlabel.models.crops import corrected, corrections, crop
from nextlabel.models.inputs import CloudLabels, levelled_points, load_examples
from nextlabel.models.scoring import detect, evaluate, predict_clouds
from nextlabel.models.training import TrainingOptions, sampling_odds, train_detector
from nextlabel.models.voxelnet import VoxelNet
from nextlabel.models.weights import load_detector, save_detector

NOTHING = Objects.join([])
CAR, BUILDING = (4, 1.8, 1.5), (60, 30, 60)


@pytest.fixture(scope="module")
def clouds(scene, tmp_path_factory):
    tiled = [
        (write_tiled_cloud(each.file.chunks(), Tiling(), tmp_path_factory.mktemp("tiles"), each.name), each.objects)
        for each in read_dataset(scene).clouds
    ]
    return [CloudLabels(cloud, objects, np.ones(len(cloud), bool)) for cloud, objects in tiled]


def train(clouds, steps):
    return train_detector(clouds, Tiling(), TrainingOptions([None, None], steps=steps), lambda done: None)


def outputs(network, cloud):
    [pieces] = map(list, predict_clouds(network, [cloud]))
    return {name: np.concatenate([each[name] for each in pieces if name in each]) for name in ChainMap(*pieces)}


@pytest.fixture(scope="module")
def network(clouds):
    return train(clouds[:4], 350)


def test_it_learns_to_find_cars_in_clouds_that_it_has_not_seen(network, clouds):
    score, _ = evaluate(network, [(each.cloud, each.objects) for each in clouds[4:]], ["car", "van"])
    assert score.by_class["car"] > 0.7


def test_detections_carry_a_softmax_over_classes_and_background_and_tiles_400_numbers(network, clouds):
    found = outputs(network, clouds[4].cloud)
    assert found["probabilities"].shape[1] == 3
    np.testing.assert_allclose(found["probabilities"].sum(axis=1), 1, atol=1e-5)
    assert found["embeddings"].shape == (len(clouds[4].cloud), 400)


def test_clouds_that_share_batches_get_their_own_outputs(network, clouds):
    together = detect(network, [each.cloud for each in clouds])
    for each, found in zip(clouds, together, strict=True):
        np.testing.assert_allclose(found.boxes, outputs(network, each.cloud)["boxes"], atol=0.1, rtol=0)


@contextmanager
def with_memory_for(tiles):
    """As on a GPU that cannot hold more."""

    def check(module, inputs):
        if isinstance(module, VoxelNet) and inputs[2] > tiles:
            raise torch.OutOfMemoryError

    with torch.nn.modules.module.register_module_forward_pre_hook(check):
        yield


def test_running_out_of_memory_shrinks_the_batch_and_loses_no_tile(network, clouds):
    usual = outputs(network, clouds[4].cloud)
    with with_memory_for(5):
        squeezed = outputs(network, clouds[4].cloud)
        trained = train_detector(
            clouds[:4], Tiling(), TrainingOptions([None, None], steps=10), print, copy.deepcopy(network)
        )
    np.testing.assert_allclose(squeezed["embeddings"], usual["embeddings"], atol=0.1)
    np.testing.assert_allclose(squeezed["boxes"], usual["boxes"], atol=0.1, rtol=0)
    assert evaluate(trained, [(each.cloud, each.objects) for each in clouds[4:]], "ab")[0].by_class["a"] > 0.5
    with with_memory_for(0), pytest.raises(Conflict, match="too little free memory"):
        outputs(network, clouds[4].cloud)


def test_saved_weights_give_the_same_detections(network, clouds, tmp_path):
    save_detector(network, tmp_path / "weights")
    again = load_detector(tmp_path / "weights")
    np.testing.assert_array_equal(*(outputs(each, clouds[4].cloud)["boxes"] for each in (again, network)))


def test_training_goes_on_from_the_last_weights_in_fewer_steps_unless_the_classes_changed(network, clouds):
    def steps_taken(classes):
        reports, options = [], TrainingOptions([None] * classes, effort=0.05)
        trained = train_detector(clouds[:4], Tiling(), options, reports.append, copy.deepcopy(network))
        return len(reports), evaluate(trained, [(each.cloud, each.objects) for each in clouds[4:]], "abc")[0].by_class[
            "a"
        ]

    (warm_steps, warm), (cold_steps, cold) = steps_taken(2), steps_taken(3)
    assert warm_steps < cold_steps / 3
    assert warm > cold + 0.3


def test_passes_differ_by_dropout_and_more_in_an_ensemble(network, clouds):
    alone = outputs(network, clouds[4].cloud)
    np.testing.assert_allclose(alone["passes"].mean(axis=1), alone["probabilities"], atol=0.03)
    options = TrainingOptions([None, None], steps=40, ensemble=2)
    pair = train_detector(clouds[:4], Tiling(), options, lambda done: None)
    differing = outputs(pair, clouds[4].cloud)["box_spreads"].mean()
    pair.members[1] = pair.members[0]
    assert 0 < 1.5 * outputs(pair, clouds[4].cloud)["box_spreads"].mean() < differing  # 1.8 to 3.1 by seed and CPU


def test_corrections_round_trip_and_a_crop_is_in_its_boxs_frame():
    rng = np.random.default_rng(0)
    boxes, targets = (np.hstack([rng.uniform(-6, 6, (50, 3)), rng.uniform(1, 9, (50, 4))]) for _ in range(2))
    np.testing.assert_allclose(iou_3d(corrected(boxes, corrections(boxes, targets)), targets), 1)
    points, box = np.array([[10, 22, 1.5, 7], [40, 0, 0, 0]], np.float32), np.array([[10, 20, 1, 4, 1, 2, np.pi / 2]])
    np.testing.assert_allclose(crop(points, box).points[0, :2], [[1, 0, 0.25, 7, 1], [0] * 5], atol=1e-6)


def test_the_same_seed_trains_the_same_model(clouds):
    first, second = (outputs(train(clouds[:1], 5), clouds[4].cloud)["embeddings"] for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_a_cloud_of_two_points_with_signed_intensity_trains_and_scores(tmp_path):
    cloud = write_tiled_cloud([np.array([[1.0, 2, 3, 5], [1, 2, 3, -7]])], Tiling(), tmp_path, "dot")
    embeddings = outputs(train([CloudLabels(cloud, NOTHING, np.ones(1, bool))], 3), cloud)["embeddings"]
    assert np.isfinite(embeddings).all()


def test_there_is_no_training_without_labels(clouds):
    with pytest.raises(Conflict, match="nothing to train on"):
        train([CloudLabels(clouds[0].cloud, NOTHING, ~clouds[0].labelled)], 3)


def test_empty_tiles_come_up_a_tenth_as_often_and_rare_classes_more_often():
    car, van = (Objects.of([[0, 0, 0, *CAR, 0]], [label], [False]) for label in (0, 1))
    odds = sampling_odds([NOTHING, van] + [car] * 16, 2)
    np.testing.assert_allclose(odds[:3] / odds[2], [0.1, 2, 1])


def test_boxes_in_an_unlabelled_tile_teach_objects_but_not_background(clouds):
    partial = CloudLabels(clouds[0].cloud, clouds[0].objects, ~clouds[0].labelled)
    examples = load_examples([partial], 32, np.random.default_rng(0))
    config = DetectorConfig.fit(12.8, [CAR, CAR], NOTHING)
    views = list(map(Augmenter(config, examples, np.random.default_rng(0)), examples))
    assert all(len(view.objects) and not view.known.any() for view in views)
    assert views


def test_augmented_boxes_stay_on_their_points(clouds):
    examples = load_examples(clouds[:2], 32, np.random.default_rng(0))
    augment = Augmenter(DetectorConfig.fit(12.8, [CAR, CAR], NOTHING), examples, np.random.default_rng(0))
    inside = around = 0
    for view in map(augment, examples):
        raised = view.points[view.points[:, 2] > 0.7, :2]
        for box in view.objects.boxes:
            inside += in_footprint(raised, box, 0.1).sum()
            around += in_footprint(raised, box, 0.6).sum()
    assert inside > 0.95 * around > 1000


def test_a_very_dense_tile_is_thinned(tmp_path):
    points = np.random.default_rng(0).uniform(0, 9, (200_000, 4))
    [seen] = levelled_points(write_tiled_cloud([points], Tiling(), tmp_path, "dense"), np.array([0]), 32)
    assert 1000 < len(seen) <= 4096


def test_box_coding_round_trips():
    rng = np.random.default_rng(0)
    boxes = np.column_stack([rng.uniform(-6, 6, (50, 3)), rng.uniform(0.3, 20, (50, 3)), rng.uniform(-7, 7, 50)])
    config, cells = DetectorConfig.fit(12.8, [CAR], NOTHING), rng.integers(32, size=(50, 2))
    np.testing.assert_allclose(iou_3d(decode(config, encode(config, boxes, cells), cells), boxes), 1)


def test_the_grid_follows_declared_sizes_and_otherwise_the_labels():
    trees = Objects.of([[0, 0, 12.5, 4, 4, 25, 0]], [0], [False])
    assert DetectorConfig.fit(12.8, [None], trees).ceiling == pytest.approx(30)
    assert DetectorConfig.fit(12.8, [CAR], NOTHING).ceiling == pytest.approx(1.8)
    assert DetectorConfig.fit(12.8, [CAR, (0.3, 0.3, 1)], NOTHING).voxel_size == pytest.approx(0.2)
    mixed = DetectorConfig.fit(192, [CAR, BUILDING], NOTHING)
    assert (mixed.cells, mixed.levels) == (128, 16)
