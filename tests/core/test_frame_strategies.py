import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from nextlabel.choices import Scenario
from nextlabel.errors import InvalidInput
from nextlabel.selection import STRATEGIES, select, temporal
from nextlabel.selection.frames import Frames
from nextlabel.selection.log_det import Element, ElementSet, gradients
from nextlabel.selection.one_pass import Quota
from nextlabel.selection.pool import Options, Pool
from nextlabel.selection.sieve import Sieve
from nextlabel.selection.streaming import open_pass
from nextlabel.selection.uncertainty import mutual_information_of

ONE_PASS = [name for name, strategy in STRATEGIES.items() if strategy.method]


def drive(count, seed=0):
    rng = np.random.default_rng(seed)
    arrays = {
        "times": np.cumsum(rng.uniform(0.05, 0.2, count)),
        "losses": rng.normal(size=count) * np.linspace(1, 3, count),  # it drifts, so a fixed threshold fails
        "embeddings": rng.normal(size=(count, 8)),
        "probabilities": rng.dirichlet([1] * 3, count),
        "passes": rng.dirichlet([1] * 3, (count, 4)),
        "box_spreads": rng.random(count),
    }
    return Frames(count, arrays)


def play(strategy, scenario, quota, frames):
    one_pass = open_pass(STRATEGIES[strategy], quota, Options(scenario=Scenario(scenario)))
    picks = [pick for number in range(frames.count) for pick in one_pass.push(number, frames.row(number))]
    return [number for number, _ in picks + one_pass.finish()]


def set_value(signals, vectors):
    return signals.sum() + 0.5 * np.linalg.slogdet(vectors @ vectors.T + np.eye(len(vectors)))[1]


def test_log_det_gains_match_the_worked_example():
    chosen = ElementSet()
    for row in np.array([[1.0, 0], [1, 0], [0, 2], [1, 1]]):
        chosen.add(Element.of(0, 0, [row]))
    np.testing.assert_allclose(2 * np.array(chosen.gains), [0.693147, 0.405465, 1.609438, 0.427444], atol=1e-6)


def test_factored_gradients_give_the_value_of_the_built_ones():
    errors, features = gradients(drive(30))
    chosen = ElementSet()
    for factors in zip(errors, features, strict=True):
        chosen.add(Element.of(0, 0, factors))
    assert chosen.value == pytest.approx(set_value(np.zeros(1), np.array(list(map(np.kron, errors, features)))))


@given(st.integers(0, 10_000), st.integers(1, 4), st.sampled_from([0.02, 0.1, 0.3]), st.sampled_from([-1, 0, 1]))
def test_the_sieve_reaches_half_less_epsilon_of_the_best_set_by_brute_force(seed, k, epsilon, order):
    rng = np.random.default_rng(seed)
    vectors = (rng.normal(size=(4, 3)) * rng.lognormal(0, 2, (4, 1)))[rng.integers(4, size=11)]
    signals = rng.lognormal(-1, 2, 11) * (rng.random(11) < 0.5)
    elements = [Element.of(row, signals[row], [vectors[row]]) for row in range(11)]
    sieve = Sieve(k, epsilon)
    for element in sorted(elements, key=lambda element: order * element.value_alone):
        sieve.offer(element)
    best = max(set_value(signals[[*rows]], vectors[[*rows]]) for rows in itertools.combinations(range(11), k))
    own, topped_up = [element.id for element in sieve.best().elements], [row for row, _ in sieve.choose(k)]
    assert len(own) <= len(set(topped_up)) == k
    assert (
        set_value(signals[topped_up], vectors[topped_up]) + 1e-6
        >= set_value(signals[own], vectors[own])
        >= (0.5 - epsilon) * best
    )


def test_tpl_uses_real_time_and_never_crosses_drives():
    given = {"losses": [0, 1, 3, 50, 49], "times": [0, 0.1, 2.1, 2.2, 2.7], "drives": list("aaabb")}
    assert select("tpl", 5, **given).tolist() == [1, 4, 2, 0, 3]  # 10, 2 and 1 a second, then each drive's first


def test_a_repeated_or_backward_time_stamp_borrows_the_last_good_interval():
    frames = Frames(5, {"losses": np.arange(5), "times": np.array([0, 0.5, 0.5, 0.2, 0.45])})
    assert temporal.tpl(Options())(frames).tolist() == [0, 2, 2, 2, 4]


def test_tdlc_follows_the_papers_signed_change_unless_asked_for_its_size():
    given = {"losses": [0, 0, 0, -9, -8], "times": np.arange(5), "embeddings": np.zeros((5, 2))}
    assert select("tdlc", 1, **given).tolist() == [4]
    assert select("tdlc", 1, absolute_change=True, **given).tolist() == [3]


def test_tdls_prefers_a_new_direction_to_a_longer_repeat():
    given = {"embeddings": [[9, 0], [9, 0], [0, 3]], "losses": np.zeros(3), "times": np.arange(3)}
    assert sorted(select("tdls", 2, **given)) == [0, 2]


def test_mutual_information_matches_the_worked_example():
    assert mutual_information_of(np.array([[[0.9, 0.1], [0.1, 0.9]]]))[0] == pytest.approx(0.368064, abs=1e-6)


def test_batch_bald_matches_greedy_on_the_exact_joint_and_passes_over_duplicates():
    passes = np.random.default_rng(0).dirichlet([0.4] * 3, (200, 10)).repeat(2, axis=0)

    def information(rows):
        joint = np.ones((10, 1))
        for row in rows:
            joint = (joint[:, :, None] * passes[row][:, None]).reshape(10, -1)
        return round(entropy(joint.mean(axis=0)) - entropy(joint, axis=1).mean(), 12)

    expected = []
    for _ in range(4):
        expected.append(
            max((row for row in range(400) if row not in expected), key=lambda row: information([*expected, row]))
        )
    assert select("batch_bald", 4, passes=passes).tolist() == expected
    assert len(set(select("mc_dropout", 4, passes=passes) // 2)) == 2 < len({row // 2 for row in expected})


def test_badge_starts_at_the_longest_gradient_and_never_repeats_one_while_others_remain():
    given = {"embeddings": [[1, 0], [5, 0], [5, 0], [0, 1]], "probabilities": [[0.6, 0.4]] * 4}
    for seed in range(10):
        first, *rest = select("badge", 3, seed=seed, **given)
        assert (first, sorted(rest)) == (1, [0, 3])


def test_each_scenario_sees_its_own_drives():
    pool = Pool(np.arange(6) == 2, drives=np.array([1, 1, 2, 2, 3, 3]))
    seen = {scenario: pool.seen_in(scenario, 2).candidates.tolist() for scenario in Scenario}
    assert seen == {"pool": [0, 1, 3, 4, 5], "pool_stream": [0, 1, 3], "stream_batch": [3], "stream": [3]}


@pytest.mark.parametrize("scenario", ["stream_batch", "stream"])
@pytest.mark.parametrize("strategy", ONE_PASS)
def test_one_frame_at_a_time_picks_what_the_stored_drive_does(strategy, scenario):
    frames = drive(150)
    stored = select(strategy, 15, scenario=scenario, **frames.arrays).tolist()
    assert play(strategy, scenario, Quota(fraction=0.1, length=150), frames) == stored


@pytest.mark.parametrize("strategy", ONE_PASS)
def test_a_share_of_a_stream_of_unknown_length_is_met(strategy):
    frames = drive(1500)
    assert len(set(play(strategy, "stream_batch", Quota(fraction=0.1), frames))) == 150
    assert len(play(strategy, "stream", Quota(fraction=0.1), frames)) == pytest.approx(150, abs=6)
    assert len(set(play(strategy, "stream_batch", Quota(size=20), frames))) == 20
    assert play(strategy, "stream_batch", Quota(fraction=0.1), drive(1)) == [0]


@pytest.mark.parametrize("expected", [40, 400])
def test_a_wrong_expected_length_still_gives_the_share(expected):
    assert len(play("tdls", "stream_batch", Quota(fraction=0.1, length=expected), drive(200))) == 20


def test_the_adaptive_threshold_keeps_frames_that_are_far_better_than_chance():
    frames = drive(2000)
    kept = frames["losses"][play("loss", "stream", Quota(fraction=0.1), frames)]
    assert kept.mean() > 0.75 * np.sort(frames["losses"])[-200:].mean()


def test_fixed_step_is_even():
    assert play("fixed_step", "stream", Quota(fraction=0.1), drive(40)) == [4, 14, 24, 34]
    assert np.ptp(np.diff(play("fixed_step", "stream_batch", Quota(size=10), drive(1000)))) <= 16


def test_a_count_cannot_be_spread_over_an_unknown_length_at_once():
    with pytest.raises(InvalidInput, match="expected number of frames"):
        play("tpl", "stream", Quota(size=5), drive(1))


@pytest.mark.parametrize(
    ("scenario", "quota"),
    [("stream_batch", Quota(size=8)), ("stream_batch", Quota(fraction=0.5)), ("stream", Quota(fraction=0.5))],
)
def test_memory_does_not_grow_with_the_stream(scenario, quota):
    def peak(count):
        one_pass = open_pass(STRATEGIES["tegls"], quota, Options(scenario=Scenario(scenario)))
        frames = drive(count)
        tracemalloc.start()
        for number in range(count):
            one_pass.push(number, frames.row(number))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(2400) < 1.5 * peak(600)


def test_badge_draws_in_proportion_to_the_squared_distance_from_all_earlier_picks():
    given = {"embeddings": [[10.0], [0], [1], [6]], "probabilities": [[0.6, 0.4]] * 4}
    without_the_last = np.mean([3 not in select("badge", 3, seed=seed, **given) for seed in range(2000)])
    assert without_the_last == pytest.approx((100 + 81) / 197 / 17, abs=0.015)  # 0 or 1, then the other at 1 to 16
