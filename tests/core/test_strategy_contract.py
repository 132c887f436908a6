"""What every strategy in the registry must do."""

import numpy as np
import pytest

from nextlabel.errors import InvalidInput
from nextlabel.selection import STRATEGIES, select

ROWS = 40
LABELLED = np.arange(ROWS) % 5 == 0
UNLABELLED = np.flatnonzero(~LABELLED).tolist()

pytestmark = pytest.mark.parametrize("strategy", STRATEGIES)


def inputs(rows=None):
    rng = np.random.default_rng(0)
    arrays = {
        "embeddings": rng.normal(size=(ROWS, 6)).astype(np.float32),
        "probabilities": rng.dirichlet([1] * 3, ROWS),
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
    assert (
        select(strategy, 9, seed=3, **inputs()).tolist() == select(strategy, 9, seed=3, **inputs()).tolist()
    )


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
    given = inputs()
    given["embeddings"][3, 1] = np.nan
    with pytest.raises(InvalidInput, match="NaN"):
        select(strategy, 5, **given)


def test_a_missing_input_is_named_along_with_what_can_run(strategy):
    for needed in STRATEGIES[strategy].needs:
        with pytest.raises(InvalidInput, match=f"needs {needed}.*can run now: .*random"):
            select(strategy, 5, **inputs() | {needed: None})
    assert (
        len(select(strategy, 5, labelled=LABELLED, **{n: inputs()[n] for n in STRATEGIES[strategy].needs}))
        == 5
    )
