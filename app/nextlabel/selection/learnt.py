"""Strategies whose own networks train on the unlabelled pool. A worker computes their outputs."""

import numpy as np

from nextlabel.choices import Metric
from nextlabel.selection.furthest_first import fnn
from nextlabel.selection.pool import Options, Picker, Picks, Pool, top


def core_gcn(pool: Pool, n: int, options: Options) -> Picks:
    """Furthest-first on the graph network's hidden layer (Caramalau et al., 2021)."""
    hidden = Pool(pool.labelled, {"embeddings": pool.inputs["graph_embeddings"]}, among=pool.among)
    return fnn(hidden, n, Options(Metric.EUCLIDEAN))


def least_like_labelled(name: str) -> Picker:
    """`name` holds a discriminator's probability that each frame is unlabelled."""
    return lambda pool, n, options: top(pool, np.asarray(pool.inputs[name], float), n)
