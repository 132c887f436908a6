"""What every strategy in the registry must do."""

import itertools

import numpy as np
import pytest

from nextlabel.errors import InvalidInput
from nextlabel.selection import STRATEGIES, select
from nextlabel.selection.registry import scenarios_of

ROWS = 40
LABELLED = np.arange(ROWS) % 5 == 0
UNLABELLED = np.flatnonzero(~LABELLED).tolist()

pytestmark = pytest.mark.parametrize("strategy", STRATEGIES)


def inputs(rows=None):
    rng = np.random.default_rng(0)
    arrays = {
        "embeddings": rng.normal(size=(ROWS, 6)).astype(np.float32),
        "probabilities": rng.dirichlet([1] * 3, ROWS),
        "passes": rng.dirichlet([1] * 3, (ROWS, 10)),
        "box_spreads": rng.random(ROWS),
        "losses": rng.normal(size=ROWS),
        "times": np.arange(ROWS) / 10,
        "graph_embeddings": rng.normal(size=(ROWS, 4)),
        "vaal_scores": rng.random(ROWS),
        "ta_vaal_scores": rng.random(ROWS),
    }
    arrays = {name: values if rows is None else values[rows] for name, values in arrays.items()}
    return arrays | {"labelled": LABELLED.copy()}


@pytest.mark.parametrize("n", [0, 1, 7, 32, 500])
def test_it_returns_distinct_unlabelled_rows_and_leaves_its_inputs_alone(strategy, n):
    given = inputs()
    picked = select(strategy, n, **given).tolist()
    assert len(set(picked)) == len(picked) == min(n, len(UNLABELLED))
    assert set(picked) <= set(UNLABELLED)
    for name, values in inputs().items():
        np.testing.assert_array_equal(given[name], values)


def test_the_same_seed_gives_the_same_picks(strategy):
    assert select(strategy, 9, seed=3, **inputs()).tolist() == select(strategy, 9, seed=3, **inputs()).tolist()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
@pytest.mark.parametrize("kind", ["duplicates", "zeros", "constants", "identical"])
def test_it_copes_with_degenerate_embeddings(strategy, metric, kind):
    given = inputs(np.arange(ROWS) % {"duplicates": 3, "identical": 1}.get(kind, ROWS))
    if kind in ("zeros", "constants"):
        given["embeddings"][::2] = 0.1 * (kind == "constants")
    picked = select(strategy, 20, metric=metric, **given).tolist()
    assert len(set(picked)) == 20
    assert set(picked) <= set(UNLABELLED)


@pytest.mark.parametrize("everything", [False, True])
def test_it_works_with_nothing_or_everything_labelled(strategy, everything):
    picked = select(strategy, 5, **inputs() | {"labelled": np.full(ROWS, everything)})
    assert len(set(picked)) == (0 if everything else 5)


def test_nan_is_refused(strategy):
    for name in STRATEGIES[strategy].needs or ["embeddings"]:
        given = inputs()
        given[name][3] = np.nan
        with pytest.raises(InvalidInput, match="NaN"):
            select(strategy, 5, **given)


@pytest.mark.parametrize("scenario", ["stream_batch", "stream"])
def test_in_one_pass_it_meets_its_budget_or_is_refused_with_the_reason(strategy, scenario):
    if scenario not in scenarios_of(STRATEGIES[strategy]):
        with pytest.raises(InvalidInput, match=r"only once.*one of: .*tpl"):
            select(strategy, 5, scenario=scenario, **inputs())
        return
    frozen_camera = np.zeros(ROWS, int)
    for rows, n in itertools.product([None, frozen_camera], [1, 7, 32]):
        picked = select(strategy, n, scenario=scenario, **inputs(rows)).tolist()
        assert len(set(picked).intersection(UNLABELLED)) == len(picked) == n


def test_a_missing_input_is_named_along_with_what_can_run(strategy):
    for needed in STRATEGIES[strategy].needs:
        with pytest.raises(InvalidInput, match=f"needs {needed}.*can run now: .*random"):
            select(strategy, 5, **inputs() | {needed: None})
    assert len(select(strategy, 5, labelled=LABELLED, **{n: inputs()[n] for n in STRATEGIES[strategy].needs})) == 5
