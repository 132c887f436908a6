"""Every strategy, by name."""

from collections.abc import Collection

from nextlabel.errors import Conflict, InvalidInput
from nextlabel.selection import baselines, furthest_first, k_medoids, uncertainty
from nextlabel.selection.hybrid import filtered
from nextlabel.selection.pool import Strategy

_EMBEDDINGS, _PROBABILITIES = frozenset({"embeddings"}), frozenset({"probabilities"})

STRATEGIES = {
    "random": Strategy(baselines.random, frozenset(), "Uniformly at random."),
    "entropy": Strategy(uncertainty.entropy, _PROBABILITIES, "The highest summed entropy."),
    "k_medoids": Strategy(k_medoids.k_medoids, _EMBEDDINGS, "The most typical of each cluster."),
    "core_set": Strategy(furthest_first.core_set, _EMBEDDINGS, "The furthest from each other."),
    "fnn": Strategy(
        furthest_first.fnn, _EMBEDDINGS, "The furthest from each other and from what is labelled."
    ),
}
for _name in ("k_medoids", "core_set", "fnn"):
    STRATEGIES[f"entropy_{_name}"] = filtered(
        STRATEGIES["entropy"], STRATEGIES[_name], f"`{_name}` among the most uncertain."
    )


def find_strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise InvalidInput(f"Unknown strategy '{name}'. Choose from: {', '.join(STRATEGIES)}.")
    return STRATEGIES[name]


def runnable_strategy(name: str, available: Collection[str], hint: str = "") -> Strategy:
    """Refuse a strategy whose inputs are not all `available`, naming those that can run."""
    strategy = find_strategy(name)
    if missing := sorted(strategy.needs.difference(available)):
        usable = [other for other, each in STRATEGIES.items() if each.needs.issubset(available)]
        raise Conflict(
            f"'{name}' needs {' and '.join(missing)}{hint}. These can run now: {', '.join(usable)}."
        )
    return strategy
