import numpy as np
import pytest
from scipy.sparse import csr_array

from nextlabel.evaluation.advice import advise
from nextlabel.evaluation.sample_score import sample_accuracy, sample_average_precision
from nextlabel.formats.dataset import read_dataset
from nextlabel.formats.tiled_cloud import write_tiled_cloud
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.detections import Detections
from nextlabel.geometry.relief import richness
from nextlabel.geometry.scans import Scan, pose_matrix, same_objects
from nextlabel.geometry.tiling import Tiling
from nextlabel.selection import STRATEGIES, select
from nextlabel.selection.batch import pick_count
from nextlabel.selection.pool import Options, Pool, Prices

CAR, VAN = [0.8, 0, 0.2], [0, 0.8, 0.2]


def tiles(*contents):
    """Which detections each tile shows."""
    shown = np.zeros((len(contents), 1 + max(each for tile in contents for each in tile)), bool)
    for row, tile in enumerate(contents):
        shown[row, tile] = True
    return csr_array(shown)


def test_an_object_counts_only_for_the_first_tile_that_shows_it():
    shown, given = tiles([0, 1, 2], [0, 1], [3], [4, 5], [4, 5, 6, 7]), {"probabilities": [CAR] * 8}
    assert select("auto", 3, shown=shown, **given).tolist() == [4, 0, 2]
    assert select("auto", 2, shown=shown, labelled=np.arange(5) == 4, **given).tolist() == [0, 2]


def test_a_rare_class_comes_before_a_common_one():
    assert select("auto", 1, shown=tiles(*([row] for row in range(30))), probabilities=[CAR] * 29 + [VAN]) == [29]


def test_it_discounts_what_another_scan_of_the_sequence_has_shown():
    scans = [Scan("drive", 0, pose_matrix([0, 0, 0, 0])), Scan("drive", 9, pose_matrix([10, -5, 0, np.pi / 2])), Scan()]
    size = [0, 4, 2, 1.5]
    boxes = np.array(
        [[10, 0, *size, 0], [10, 9, *size, 0], [5.2, 0, *size, np.pi / 2], [14, 0, *size, np.pi / 2], [10, 0, *size, 0]]
    )
    things = same_objects(scans, boxes, [2, 2, 1])
    assert (things[0], things[1]) == (things[2], things[3])
    assert len(set(things)) == 3
    given = {"shown": tiles([0, 1], [2, 3], [4]), "probabilities": [CAR] * 5, "labelled": np.arange(3) == 0}
    assert select("auto", 1, **given) == [1]
    assert select("auto", 1, same_objects=things, **given) == [2]


def test_it_stops_short_and_says_why_when_the_rest_is_not_worth_its_price():
    pool = Pool(np.zeros(50, bool), {"probabilities": np.array([CAR] * 2)}, tiles([0], [1], *[[]] * 48))
    prices = Prices(unseen_boxes=0.01, least_boxes=0.1)
    short = pick_count(STRATEGIES["auto"], pool, 10, Options(fill=False, prices=prices))
    assert sorted(short.rows) == [0, 1]
    assert "0.01 new objects" in short.note
    assert len(pick_count(STRATEGIES["auto"], pool, 10, Options(prices=prices)).rows) == 10


def test_with_no_model_it_finds_more_objects_than_chance(scene, tmp_path):
    reliefs, counts = [], []
    for each in read_dataset(scene).clouds:
        cloud = write_tiled_cloud(each.file.chunks(), Tiling(), tmp_path / each.name, each.name)
        reliefs.append(cloud.relief())
        counts += [len(each.objects.shown_by(origin, Tiling())) for origin in cloud.origins]
    picked = select("auto", 30, richness=richness(np.concatenate(reliefs), [None], 12.8))
    assert np.array(counts)[picked].mean() > 1.8 * np.mean(counts)


@pytest.mark.parametrize("scenario", ["pool", "pool_stream", "stream_batch", "stream"])
def test_a_long_stop_gets_one_frame_and_a_frozen_camera_a_short_batch(scenario):
    rng = np.random.default_rng(0)
    moving = rng.normal(size=(200, 32))
    drive = np.concatenate([moving[:100], moving[100] + rng.normal(0, 0.01, (600, 32)), moving[101:]])
    options = {"scenario": scenario, "fill": False}
    picked = select("auto", 30, embeddings=drive, times=np.arange(len(drive)), **options)
    assert np.count_nonzero((picked >= 100) & (picked < 700)) <= 1
    assert len(picked) == (pytest.approx(8, abs=2) if scenario == "stream" else 30)  # it cannot go back for more
    assert scenario != "stream" or np.diff(picked).min() > 3
    assert len(select("auto", 30, embeddings=drive[100:700], **options)) == 1


@pytest.mark.parametrize("scenario", ["pool", "stream_batch"])
def test_every_scene_gets_a_frame_however_short_it_is(scenario):
    rng = np.random.default_rng(0)
    scenes = np.arange(12).repeat([400, 8, 8, 8] * 3)
    drive = rng.normal(size=(12, 32))[scenes] + rng.normal(0, 0.1, (len(scenes), 32))
    picked = select("auto", 120, embeddings=drive, times=np.arange(len(drive)), scenario=scenario)
    assert set(scenes[picked]) == set(range(12))


def test_it_starts_from_what_labelled_frames_cover():
    rng = np.random.default_rng(0)
    kinds = np.arange(300) % 3
    drive = rng.normal(size=(3, 32))[kinds] + rng.normal(0, 0.3, (300, 32))
    assert kinds[select("auto", 1, embeddings=drive, labelled=(kinds < 2) & (np.arange(300) < 60))] == [2]


def test_the_uncertainty_measures_rank_as_defined():
    probabilities = [[0.5, 0.5, 0], [0.4, 0.3, 0.3], [0.9, 0.05, 0.05]]
    assert select("least_confidence", 3, probabilities=probabilities).tolist() == [1, 0, 2]
    assert select("margin", 3, probabilities=probabilities).tolist() == [0, 1, 2]
    passes = [[[0.5, 0.5]] * 2, [[0.9, 0.1], [0.1, 0.9]], [[0.6, 0.4], [0.4, 0.6]]]
    given = {"passes": passes, "shown": tiles([], [0], [1], [2])}
    assert select("mutual_information", 4, **given).tolist() == [2, 3, 1, 0]
    assert select("box_disagreement", 4, box_spreads=[0.3, 0, 0], **given).tolist() == [2, 1, 3, 0]


def test_medal_takes_the_furthest_on_average_of_the_most_uncertain():
    sure = np.array([0.5, 0.5, 0.6, 0.6, 0.99])
    given = {"embeddings": [[0], [10], [5], [-2], [99]], "probabilities": np.column_stack([sure, 1 - sure])}
    assert select("medal", 1, labelled=np.arange(5) < 2, metric="euclidean", **given) == [3]


def test_redal_moves_on_from_a_cluster_that_it_has_drawn_from():
    sure = np.array([0.5, 0.5, 0.5, 0.6])  # the last has 0.97 of the others' entropy
    given = {"embeddings": [[0], [0], [0], [9]], "probabilities": np.column_stack([sure, 1 - sure])}
    assert select("redal", 4, metric="euclidean", **given).tolist() == [0, 3, 1, 2]


def test_spatiotemporal_prefers_another_site_then_another_place_and_time_then_either():
    places = [[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 20], [0, 100, 0, -20], [1, 0, 0, 0]]
    picked = select("spatiotemporal", 4, embeddings=np.ones((5, 3)), places=places, labelled=np.arange(5) == 0)
    assert picked.tolist() == [4, 3, 2, 1]


def test_advice_follows_a_power_law_and_turns_to_stop_as_it_flattens():
    labels = np.array([100, 200, 300])
    advice = advise(labels, [10, 20, 32], 1 - 5 / np.sqrt(labels))
    assert (advice.gain, advice.cost, advice.stop) == (pytest.approx(5 / 300**0.5 - 0.25, abs=1e-3), 12, False)
    assert advise(labels, [10, 20, 30], [0.8, 0.81, 0.8]).stop
    assert not advise(labels, [10, 20, 30], [0.7, 0.75, 0.68]).stop  # no trend, but no plateau either
    assert advise([100, 100, 200], [10, 10, 20], [0.1, 0.2, 0.3]) is None


def test_the_intervals_of_sampled_scores_hold_the_true_score_about_nine_times_in_ten():
    rng = np.random.default_rng(0)

    def tile():
        """One car, found four times in five, and at times a false alarm."""
        boxes, scores = np.array([[0, 0, 0, 4, 2, 1.5, 0], [0, 4, 0, 4, 2, 1.5, 0]]), rng.uniform([0.3, 0], [1, 0.7])
        found = Detections(boxes, np.column_stack([scores, 1 - scores]))[rng.random(2) < [0.8, 0.5]]
        return found, Objects.of(boxes[:1], [0], [False])

    truth = sample_average_precision([tile() for _ in range(1500)], 12.8, ["car"]).mean
    samples = [sample_average_precision([tile() for _ in range(25)], 12.8, ["car"]) for _ in range(50)]
    assert 0.8 <= np.mean([each.low <= truth <= each.high for each in samples]) < 1
    wilson = sample_accuracy(np.arange(10) < 8, np.ones(10, int), ["a", "b"])
    assert (wilson.low, wilson.mean, wilson.high) == pytest.approx((0.5408, 0.8, 0.9314), abs=1e-4)
