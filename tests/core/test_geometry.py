import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

from nextlabel.errors import InvalidInput
from nextlabel.geometry.boxes import Objects, footprint_overlap, iou_3d
from nextlabel.geometry.detections import Detections, merge_detections
from nextlabel.geometry.matching import match_objects, overlapping, suppress
from nextlabel.geometry.tiling import Tiling

positions = st.integers(-12, 12).map(lambda n: n / 4)
sizes = st.integers(1, 24).map(lambda n: n / 4)
yaws = st.sampled_from([0, np.pi / 2, np.pi, -np.pi / 4]) | st.floats(-7, 7)
boxes = st.tuples(positions, positions, positions, sizes, sizes, sizes, yaws).map(lambda box: np.array([box]))


def footprint(box):
    x, y, _, length, width, _, yaw = box
    centred = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
    return affinity.translate(affinity.rotate(centred, yaw, use_radians=True), x, y)


def cars(*xs, classes=None):
    return Objects.of([[x, 0, 0, 4, 2, 1.5, 0] for x in xs], classes or [0] * len(xs), [False] * len(xs))


@given(boxes, boxes)
def test_footprint_overlap_agrees_with_shapely(a, b):
    expected = shapely.intersection(footprint(a[0]), footprint(b[0]), grid_size=1e-9).area
    assert footprint_overlap(a, b)[0] == pytest.approx(expected, abs=1e-6)


@given(boxes)
def test_a_box_is_itself_however_it_is_written_and_wherever_it_is(box):
    box[:, :2] += [607_705.865, 5_503_349.875]
    quarter_turn = box[:, [0, 1, 2, 4, 3, 5, 6]] + [0, 0, 0, 0, 0, 0, np.pi / 2]
    assert iou_3d(box, box)[0] == pytest.approx(1)
    assert iou_3d(box, quarter_turn)[0] == pytest.approx(1)


def test_iou_counts_height():
    # Half the length and half the height are shared: 2 x 2 x 1 = 4 of 16 + 16 - 4.
    assert iou_3d(np.array([[0.0, 0, 0, 4, 2, 2, 0]]), np.array([[2.0, 0, 1, 4, 2, 2, 0]]))[0] == pytest.approx(1 / 7)


def test_neighbour_search_finds_every_overlapping_pair_among_mixed_sizes():
    rng = np.random.default_rng(0)
    a, b = (np.column_stack([rng.uniform(0, 30, (n, 2)), np.zeros(n), rng.lognormal(1, 1, (n, 4))]) for n in (70, 50))
    i, j = np.indices((70, 50)).reshape(2, -1)
    expected = iou_3d(a[i], b[j]) >= 0.001
    found_i, found_j, _ = overlapping(a, b, 0.001)
    assert expected.sum() > 50
    assert (found_i.tolist(), found_j.tolist()) == (i[expected].tolist(), j[expected].tolist())


def test_nms_lets_a_box_survive_when_its_rival_was_suppressed():
    assert suppress(cars(0, 2, 4).boxes, np.array([0.9, 0.8, 0.7]), 0.3).tolist() == [0, 0, 2]


def test_nms_keeps_boxes_that_only_their_upright_bounds_would_confuse():
    side_by_side = np.array([[0, 0, 0, 8, 1, 1, np.pi / 4], [1, -1, 0, 8, 1, 1, np.pi / 4]])
    assert suppress(side_by_side, np.array([0.9, 0.8]), 0.1).tolist() == [0, 1]


def test_two_views_of_an_object_merge_into_their_weighted_mean():
    views = np.array([[0, 0, 0, 4, 2, 1.5, 0], [0.4, 0, 0, 2, 4.2, 1.5, np.pi / 2]])
    merged, _ = merge_detections(Detections(views, np.array([[0.8, 0.2], [0.8, 0.2]])), np.ones(2))
    np.testing.assert_allclose(merged.boxes, [[0.2, 0, 0, 4.1, 2, 1.5, 0]], atol=1e-12)


def test_matching_is_one_to_one_and_prefers_the_closer_box():
    assert match_objects(cars(0.5, 0.1, 30), cars(0)).tolist() == [-1, 0, -1]


def test_matching_gives_up_its_best_pair_to_match_both():
    # 0.4 fits 0 best, but it is also the only one that fits 1.5.
    assert match_objects(cars(0.4, -0.5), cars(0, 1.5)).tolist() == [1, 0]


def test_matching_stays_within_a_class():
    assert match_objects(cars(0, classes=[1]), cars(0)).tolist() == [-1]


def test_a_box_with_no_volume_still_matches_its_repeat():
    speck = Objects.of([[1, 2, 3, 0, 0, 0, 0]], [0], [True])
    assert match_objects(speck, speck).tolist() == [0]


@pytest.mark.parametrize(
    ("class_sizes", "size"),
    [([None], 12.8), ([(4, 1.8, 1.5)], 12.8), ([(60, 30, 20), None], 192), ([(0.5, 0.5, 1.7)], 1.6)],
)
def test_tiles_follow_the_longest_class(class_sizes, size):
    assert Tiling.for_sizes(class_sizes) == Tiling(size, size / 4)


def test_an_overlap_as_large_as_the_tile_is_refused():
    with pytest.raises(InvalidInput, match="overlap"):
        Tiling(10, 10)
