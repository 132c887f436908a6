import json
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from nextlabel.choices import Metric
from nextlabel.errors import InvalidInput
from nextlabel.selection import STRATEGIES, select
from nextlabel.selection.batch import pick_within_budget
from nextlabel.selection.k_medoids import alternate, plus_plus
from nextlabel.selection.pool import Options, Pool
from nextlabel.selection.space import Space
from tests.conftest import ROOT, required


def textbook(embeddings, labelled, n, metric):
    """Furthest-first, with every distance taken by SciPy. With nothing labelled, it is Core Set."""
    embeddings, picked = embeddings.astype(float), []
    if not labelled.any():
        picked = [cdist(embeddings, embeddings.mean(axis=0)[None], metric).round(10).argmin()]
    nearest = cdist(embeddings, embeddings[picked or labelled], metric).min(axis=1)
    while len(picked) < n:
        nearest[labelled], nearest[picked] = -1, -1
        picked.append(nearest.round(12).argmax())
        nearest = np.minimum(nearest, cdist(embeddings, embeddings[picked[-1:]], metric)[:, 0])
    return picked


def sample(kind, rows, seed=0, dimensions=12):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(30, dimensions))[rng.integers(30, size=rows)]
    noise = {"spread": 3, "clustered": 0.05, "duplicates": 0}[kind]
    return (centres + noise * rng.normal(size=centres.shape)).astype(np.float32)


@pytest.mark.parametrize("metric", Metric)
@pytest.mark.parametrize("kind", ["spread", "clustered", "duplicates"])
def test_furthest_first_matches_the_textbook_on_pools_larger_than_its_shortlist(kind, metric):
    embeddings, labelled = sample(kind, 6000), np.arange(6000) < 10
    picked = select("fnn", 120, embeddings=embeddings, labelled=labelled, metric=metric)
    assert picked.tolist() == textbook(embeddings, labelled, 120, metric)


@pytest.mark.parametrize("metric", Metric)
@pytest.mark.parametrize("kind", ["spread", "clustered", "duplicates"])
def test_rows_that_skip_part_of_a_large_labelled_set_change_no_pick(kind, metric):
    embeddings, labelled = sample(kind, 7000), np.arange(7000) % 5 == 0
    picked = select("fnn", 700, embeddings=embeddings, labelled=labelled, metric=metric)
    assert picked.tolist() == textbook(embeddings, labelled, 700, metric)


@given(st.integers(0, 999), st.integers(3, 60), st.sampled_from(list(Metric)))
def test_core_set_matches_the_textbook_and_ignores_the_labelled_set(seed, rows, metric):
    embeddings, labelled = sample("clustered", rows + 5, seed), np.arange(rows + 5) >= rows
    picked = select("core_set", rows, embeddings=embeddings, labelled=labelled, metric=metric)
    assert picked.tolist() == textbook(embeddings[:rows], np.zeros(rows, bool), rows, metric)


def test_a_large_common_offset_does_not_blur_euclidean_distances():
    embeddings = 5e6 + np.array([[0.0], [0.001], [0.004], [0.002]])
    picked = select("fnn", 2, embeddings=embeddings, labelled=np.arange(4) == 0, metric="euclidean")
    assert picked.tolist() == [2, 3]


def test_k_medoids_matches_scikit_learn_extra_from_the_same_start():
    python = required(ROOT / ".venv-reference/k-medoids/bin/python")
    cases, ours = [], []
    for seed, (kind, dimensions) in enumerate([("spread", 12), ("clustered", 12), ("spread", 100), ("spread", 3)]):
        for metric in Metric:
            embeddings, rows = sample(kind, 500, seed, dimensions).astype(float), np.arange(500)
            space = Space(embeddings, metric)
            start = plus_plus(space, rows, 7, np.random.default_rng(seed))
            cases.append({"rows": embeddings.tolist(), "start": start.tolist(), "metric": metric})
            ours.append(alternate(space, rows, start))
    run = subprocess.run(
        [python, ROOT / "tests/reference/k_medoids.py"],
        input=json.dumps(cases),
        capture_output=True,
        text=True,
        check=True,
    )
    for (medoids, clusters, distances), theirs in zip(ours, json.loads(run.stdout), strict=True):
        assert (medoids.tolist(), clusters.tolist()) == (theirs["medoids"], theirs["clusters"])
        assert distances.sum() == pytest.approx(theirs["cost"], rel=1e-6)


def test_k_medoids_gives_a_small_clusters_spare_quota_to_the_others():
    embeddings = np.array([[1000.0], [0], [1], [2.5], [3], [7]])
    picked = select("k_medoids", 4, embeddings=embeddings, classes=2, metric="euclidean")
    assert picked.tolist() == [0, 3, 4, 2]  # the medoids, then the nearest to 2.5


def test_entropy_sums_over_detections_and_puts_tiles_with_none_last():
    probabilities = np.array([[0.5, 0.5], [0.75, 0.25], [0.75, 0.25], [1, 0]])  # 0.69, 0.56, 0.56, 0
    shown = csr_array(np.array([[0, 0, 0, 0], [0, 0, 0, 1], [1, 0, 0, 0], [0, 1, 1, 0]]))
    assert select("entropy", 4, probabilities=probabilities, shown=shown).tolist() == [3, 2, 1, 0]


def test_a_hybrid_diversifies_among_twice_the_batch():
    doubt = np.array([0.5, 0.45, 0.4, 0.35, 0.01, 0.5])
    given = {
        "embeddings": np.array([[1.0], [2], [9], [5], [100], [0]]),
        "probabilities": np.column_stack([doubt, 1 - doubt]),
        "labelled": np.arange(6) == 5,
        "metric": "euclidean",
    }
    assert select("fnn", 2, **given).tolist() == [4, 2]
    assert select("entropy_fnn", 2, **given).tolist() == [2, 3]


@pytest.mark.parametrize("budget", [0, 0.4, 7, 333, 10_000])
def test_a_budget_is_filled_and_never_passed(budget):
    rng = np.random.default_rng(0)
    pool = Pool(np.zeros(900, bool), {"embeddings": sample("spread", 900), "probabilities": rng.dirichlet([1, 1], 900)})
    price = rng.uniform(0.5, 1.5, 900)
    picks = pick_within_budget(STRATEGIES["entropy_core_set"], pool, budget, lambda rows: price[rows], Options(), 10**5)
    assert min(budget, price.sum()) - 1.5 <= price[picks.rows].sum() <= budget


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"strategy": "best"}, "Unknown strategy 'best'"),
        ({"metric": "manhattan"}, "Unknown metric"),
        ({"n": -1}, "at least 0"),
        ({"labelled": [0, 1, 2]}, "boolean mask"),
        ({"labelled": np.zeros(2, bool)}, "shape"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InvalidInput, match=message):
        select(**{"strategy": "fnn", "n": 1, "embeddings": np.eye(3)} | arguments)
