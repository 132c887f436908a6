"""Strategies beside the libraries that offer them."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.inputs import signs_outputs, street_outputs
from benchmarks.measure import ENVIRONMENTS, Line, Setup, timed
from nextlabel.choices import Metric
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.selection import select
from nextlabel.selection.k_medoids import alternate, plus_plus
from nextlabel.selection.space import Space

_PEERS = {"activeml": "scikit-activeml", "baal": "Baal", "apricot": "apricot", "submodlib": "submodlib"}


def _peer(setup: Setup, environment: str, case: str, n: int, **inputs: Any) -> tuple[float, Ints]:
    np.savez(file := setup.scratch / "inputs.npz", n=n, **inputs)
    command = [ENVIRONMENTS / environment / "bin/python", "-P", Path(__file__).with_name("peers.py"), case, file]
    answer = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    return answer["seconds"], np.array(answer["rows"])


def _fastest(setup: Setup, peers: list[str], case: str, n: int, **inputs: Any) -> tuple[str, float, Ints]:
    runs = [(_PEERS[peer], *_peer(setup, peer, f"{peer}_{case}", n, **inputs)) for peer in peers]
    return min(runs, key=lambda run: run[1])


def _clustered(count: int, rng: np.random.Generator) -> Floats:
    """Forty tight clusters, in which half of the rows are copies."""
    rows = rng.normal(size=(40, 400))[rng.integers(40, size=count)] + rng.normal(0, 0.05, (count, 400))
    rows[count // 2 :] = rows[rng.integers(count // 2, size=count - count // 2)]
    return rng.permutation(rows).astype(np.float32)


def _furthest_first(setup: Setup, name: str, embeddings: Floats) -> Iterator[Line]:
    """scikit-activeml starts from the labelled rows, so for `core_set` it is handed our first pick."""
    n = min(550, len(embeddings) // 4)
    for strategy in ("fnn", "core_set"):
        labelled = np.arange(len(embeddings)) >= len(embeddings) - n * (strategy == "fnn")
        seconds, rows = timed(
            partial(select, strategy, n, embeddings=embeddings, labelled=labelled, metric="euclidean")
        )
        if strategy == "core_set":
            labelled[rows[0]], rows = True, rows[1:]
        theirs, their_rows = _peer(
            setup, "activeml", "activeml_core_set", len(rows), embeddings=embeddings, labelled=labelled
        )
        same = int((embeddings[rows] == embeddings[their_rows]).all(axis=1).sum())
        note = "Same picks" if same == len(rows) else f"{same} of {len(rows)} picks in the same place"
        yield Line(f"`{strategy}`, {len(embeddings):,} {name} rows", seconds, "scikit-activeml", theirs, note)


def _k_medoids(setup: Setup, name: str, embeddings: Floats, metric: Metric) -> Line:
    """Both start at random, so times and objectives are means over seeds."""
    everything, space, runs = np.arange(len(embeddings)), Space(embeddings, metric), []
    for seed in range(3):
        seconds, _ = timed(
            partial(select, "k_medoids", 550, embeddings=embeddings, metric=metric, classes=7, seed=seed)
        )
        ours = alternate(space, everything, plus_plus(space, everything, 7, np.random.default_rng(seed)))[0]
        their_seconds, theirs = _peer(
            setup, "k-medoids", "extra_k_medoids", 7, embeddings=embeddings, metric=str(metric), seed=seed
        )
        costs = [np.nansum(cdist(embeddings, embeddings[each], metric).min(axis=1)) for each in (ours, theirs)]
        runs.append([seconds, their_seconds, *costs])
    seconds, their_seconds, cost, their_cost = np.mean(runs, axis=0)
    work = f"`k_medoids`, {len(embeddings):,} {name} rows, {metric}"
    return Line(work, seconds, "scikit-learn-extra", their_seconds, f"Total distance {cost / their_cost:.3f} of its")


def _coverage(setup: Setup, features: Floats, n: int) -> Line:
    """The peers get the likeness that `auto` uses."""
    gaps = cdist(features[:: max(len(features) // 256, 1)], features, "sqeuclidean")
    width = np.median(np.sort(gaps)[:, len(features) // n])
    seconds, ours = timed(partial(select, "auto", n, embeddings=features, metric="euclidean"))
    peer, theirs, their_rows = _fastest(
        setup, ["apricot", "submodlib"], "coverage", n, embeddings=features, width=width
    )
    covered = [
        np.exp(-cdist(features, features[r], "sqeuclidean").min(axis=1) / width).sum() for r in (ours, their_rows)
    ]
    work = f"Coverage (`auto`), {n} of {len(features):,} frames"
    return Line(work, seconds, peer, theirs, f"Objective {covered[0] / covered[1]:.3f} of its")


def _log_det(setup: Setup, embeddings: Floats, n: int) -> Line:
    """With a constant loss, `tdls` maximises the log-determinant alone."""
    steady = {"losses": np.zeros(len(embeddings)), "times": np.arange(len(embeddings), dtype=float)}
    seconds, ours = timed(partial(select, "tdls", n, embeddings=embeddings, **steady))
    peer, theirs, their_rows = _fastest(setup, ["submodlib"], "log_det", n, embeddings=embeddings)
    values = [np.linalg.slogdet(np.eye(n) + embeddings[r] @ embeddings[r].T)[1] for r in (ours, their_rows)]
    work = f"Log-det (`tdls`), {n} of {len(embeddings):,} frames"
    return Line(work, seconds, peer, theirs, f"Objective {values[0] / values[1]:.3f} of its")


def run(setup: Setup) -> Iterator[Line]:
    rng, tiles, frames = np.random.default_rng(0), street_outputs(setup)["embeddings"], signs_outputs(setup)
    tiles, normal = tiles[: setup.sized(len(tiles), 500)], partial(rng.standard_normal, dtype=np.float32)
    for count in (setup.sized(7638, 500), setup.sized(100_000, 600)):
        yield from _furthest_first(setup, "random", normal((count, 400)))
        yield from _furthest_first(setup, "clustered", _clustered(count, rng))
    yield from _furthest_first(setup, "real", tiles)
    for metric in (Metric.CORRELATION, Metric.EUCLIDEAN):
        yield _k_medoids(setup, "random", normal((setup.sized(7088, 500), 400)), metric)
        yield _k_medoids(setup, "real", tiles, metric)

    count = setup.sized(frames.items, 500)
    embeddings, probabilities, passes = (frames[name][:count] for name in ("embeddings", "probabilities", "passes"))
    n = setup.sized(550, 10)
    seconds, _ = timed(partial(select, "badge", n, embeddings=embeddings, probabilities=probabilities))
    peer = _fastest(setup, ["activeml"], "badge", n, embeddings=embeddings, probabilities=probabilities)
    yield Line(f"`badge`, {n} of {count:,} frames", seconds, *peer[:2])
    passes, n = passes[: setup.sized(2000, 200)], setup.sized(50, 5)
    seconds, _ = timed(partial(select, "batch_bald", n, passes=passes))
    peer = _fastest(setup, ["activeml", "baal"], "batch_bald", n, passes=passes)
    yield Line(f"`batch_bald`, {n} of {len(passes):,} frames", seconds, *peer[:2])
    for rows in (slice(count // 4), slice(count)):
        yield _coverage(setup, frames["features"][rows].astype(np.float32), len(embeddings[rows]) // 20)
        yield _log_det(setup, embeddings[rows].astype(float), len(embeddings[rows]) // 40)
