"""Runs in a peer's own environment. Usage: python peers.py CASE INPUTS.npz, which prints seconds and picked rows.

Each case imports first and returns the work to time. That is run on a few rows beforehand, so that compiling is free.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Work = Callable[..., Any]


def activeml_core_set() -> Work:
    from skactiveml.pool import CoreSet

    return lambda n, embeddings, labelled: CoreSet(random_state=0).query(
        embeddings, np.where(labelled, 0, np.nan), batch_size=n
    )


def activeml_badge() -> Work:
    from skactiveml.base import SkactivemlClassifier
    from skactiveml.pool import Badge

    def work(n: int, embeddings: Any, probabilities: Any) -> Any:
        class Trained(SkactivemlClassifier):
            def fit(self, rows: Any, labels: Any) -> None: ...

            def predict_proba(self, rows: Any) -> Any:
                return probabilities

        unlabelled = np.full(len(embeddings), np.nan)
        return Badge(random_state=0).query(embeddings, unlabelled, Trained(), fit_clf=False, batch_size=n)

    return work


def activeml_batch_bald() -> Work:
    from skactiveml.pool import batch_bald

    return lambda n, passes: np.nanargmax(batch_bald(passes.transpose(1, 0, 2), n, 1000, 0), axis=1)


def baal_batch_bald() -> Work:
    from baal.active.heuristics import BatchBALD

    return lambda n, passes: BatchBALD(n, num_draw=1000)(passes.transpose(0, 2, 1))[:n]


def _likeness(embeddings: Any, width: Any) -> Any:
    from sklearn.metrics.pairwise import rbf_kernel

    return rbf_kernel(embeddings, gamma=1 / float(width))


def apricot_coverage() -> Work:
    from apricot import FacilityLocationSelection

    return lambda n, embeddings, width: (
        FacilityLocationSelection(n, "precomputed", optimizer="lazy").fit(_likeness(embeddings, width)).ranking
    )


def submodlib_coverage() -> Work:
    from submodlib import FacilityLocationFunction

    def work(n: int, embeddings: Any, width: Any) -> Any:
        function = FacilityLocationFunction(len(embeddings), "dense", False, sijs=_likeness(embeddings, width))
        return [row for row, _ in function.maximize(n, "LazyGreedy", show_progress=False)]

    return work


def submodlib_log_det() -> Work:
    from submodlib import LogDeterminantFunction

    def work(n: int, embeddings: Any) -> Any:
        function = LogDeterminantFunction(len(embeddings), "dense", 1, sijs=embeddings @ embeddings.T)
        return [row for row, _ in function.maximize(n, "LazyGreedy", show_progress=False)]

    return work


def extra_k_medoids() -> Work:
    from sklearn_extra.cluster import KMedoids

    def work(n: int, embeddings: Any, metric: Any, seed: Any) -> Any:
        return (
            KMedoids(n, str(metric), "alternate", "k-medoids++", random_state=int(seed)).fit(embeddings).medoid_indices_
        )

    return work


if __name__ == "__main__":
    run, inputs = globals()[sys.argv[1]](), dict(np.load(sys.argv[2]))
    count = int(inputs.pop("n"))
    run(2, **{name: values[:: len(values) // 100] if values.ndim else values for name, values in inputs.items()})
    start = time.perf_counter()
    rows = run(count, **inputs)
    print(json.dumps({"seconds": time.perf_counter() - start, "rows": np.asarray(rows).tolist()}))
