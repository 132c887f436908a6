"""The default strategy, which makes the most of whatever is known of the pool."""

from collections.abc import Collection

from nextlabel.selection.baselines import fixed_step
from nextlabel.selection.coverage import coverage, looks_input
from nextlabel.selection.live_coverage import Covering
from nextlabel.selection.new_objects import new_objects, promising
from nextlabel.selection.pool import Options, Picks, Pool, Strategy


def _pick(pool: Pool, n: int, options: Options) -> Picks:
    if pool.shown is not None and "probabilities" in pool.inputs:
        return new_objects(pool, n, options)
    if looks_input(pool.inputs):
        return coverage(pool, n, options)
    return (promising if "richness" in pool.inputs else fixed_step)(pool, n, options)


def _uses(available: Collection[str]) -> set[str]:
    """Detections in tiles are all that it needs, and their embeddings are far larger."""
    of_tiles = {"probabilities", "richness"}
    return of_tiles | ({"same_objects"} if of_tiles.issubset(available) else {"embeddings", "features", "times"})


AUTO = Strategy(
    _pick,
    frozenset(),
    "The most new objects for the money, or the frames that best stand for the rest.",
    Covering,
    uses=_uses,
)
