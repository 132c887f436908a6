import numpy as np
import pytest
from scipy.sparse import csr_array

from nextlabel.evaluation.average_precision import average_precision
from nextlabel.evaluation.cost import BoxForecast, Evidence, Outcome, Rates
from nextlabel.evaluation.curves import area_under, kl_divergence
from nextlabel.evaluation.stopping import StoppingRules
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.detections import Detections


def boxes_at(xs):
    return np.array([[x, 0, 0, 4, 2, 1.5, 0] for x in xs], float)


def car_score(detections, truth, ignored=()):
    xs, scores = zip(*detections, strict=True)
    found = Detections(boxes_at(xs), np.array([[score, 0, 1 - score] for score in scores]))
    objects = Objects.of(
        boxes_at([*truth, *ignored]), [0] * len([*truth, *ignored]), [0] * len(truth) + [1] * len(ignored)
    )
    return average_precision([(found, objects)], ["car", "van"])


def test_average_precision_by_hand():
    # Hit, miss, hit, and one car never found: (1 + 2/3) / 3. No van exists, so vans stay out of the mean.
    score = car_score([(0, 0.9), (50, 0.8), (10, 0.7)], [0, 10, 20])
    assert score.by_class == {"car": pytest.approx(5 / 9)}
    assert score.mean == pytest.approx(5 / 9)


def test_a_second_box_on_one_object_is_a_miss():
    assert car_score([(0, 0.9), (0.1, 0.8), (10, 0.7)], [0, 10]).mean == pytest.approx((1 + 2 / 3) / 2)


def test_ignored_boxes_count_neither_way():
    assert car_score([(30, 0.9), (0, 0.8)], [0], ignored=[30, 60]).mean == 1


@pytest.mark.parametrize(("shift", "expected"), [(1.3, 1), (1.4, 0)])
def test_a_hit_needs_half_the_volume(shift, expected):
    assert car_score([(shift, 0.9)], [0]).mean == expected  # IoU is 0.5 at a shift of 4/3


def test_the_papers_figures():
    assert Rates().cost(3850, 2250) == 552.0
    assert kl_divergence([3874, 1534, 1181, 125, 706, 359, 84], [1] * 7) == pytest.approx(0.5219, abs=5e-5)
    assert area_under([0.1, 0.3, 0.4]) == pytest.approx(0.55)


def test_an_object_is_expected_once_and_not_at_all_when_a_labelled_tile_shows_it():
    shown = csr_array(np.array([[1, 0, 0], [1, 1, 0], [0, 1, 1]]))
    evidence = Evidence(np.array([True, False, False, False]), shown, np.full((3, 2), [0.9, 0.1]))
    batch = evidence.of(np.array([2, 1, 3]))
    assert batch[:, 2:].sum(axis=1).tolist() == [2, 0, 0]
    assert batch[:, 0].tolist() == [0, 0, 1]  # no model has seen the last row


def test_the_forecast_moves_from_the_published_average_to_the_projects_own():
    batch = Evidence(np.zeros(100, bool), None, None).of(np.arange(100))
    first = BoxForecast.fit([]).estimate(batch, Rates())
    later = BoxForecast.fit([Outcome(batch, np.full(100, 5.0))]).estimate(batch, Rates())
    assert first.boxes == pytest.approx(100 * 2250 / 3850, abs=0.01)
    assert "published" in first.basis
    assert later.boxes == pytest.approx(500, rel=0.02)
    assert later.low < Rates().cost(100, 500) < later.high
    assert "100 labelled tiles" in later.basis


@pytest.mark.parametrize(
    ("rules", "cause"),
    [({}, None), ({"score": 0.6}, "score"), ({"rounds": 3}, "rounds"), ({"cost": 50}, "spend"), ({"cost": 50.1}, None)],
)
def test_stopping_rules(rules, cause):
    reason = StoppingRules(**rules).reason(score=0.6, rounds=3, cost=50)
    assert cause in reason if cause else reason is None
