"""Every strategy, by name."""

from collections.abc import Collection

from nextlabel.choices import Scenario
from nextlabel.errors import Conflict, InvalidInput
from nextlabel.selection import baselines, temporal
from nextlabel.selection.auto import AUTO
from nextlabel.selection.badge import badge
from nextlabel.selection.batch_bald import batch_bald
from nextlabel.selection.furthest_first import core_set, fnn
from nextlabel.selection.hybrid import filtered
from nextlabel.selection.k_medoids import k_medoids
from nextlabel.selection.learnt import core_gcn, least_like_labelled
from nextlabel.selection.log_det import features, gradients
from nextlabel.selection.medal import furthest_on_average, redal
from nextlabel.selection.pool import INPUTS, MODEL_FREE, Strategy
from nextlabel.selection.spatiotemporal import spatiotemporal
from nextlabel.selection.streaming import FixedStep, Ranking, diversifying, ranking
from nextlabel.selection.uncertainty import (
    box_disagreement_of,
    entropy_of,
    least_confidence_of,
    margin_of,
    most_uncertain,
    mutual_information_of,
    signal_of,
)

_NOTHING: frozenset[str] = frozenset()
_EMBEDDINGS = frozenset({"embeddings"})
_PREDICTIONS = _EMBEDDINGS | {"probabilities"}
_OF_TILES = MODEL_FREE | {"box_spreads", "same_objects"}
TILE_INPUTS = _PREDICTIONS | {"passes"} | _OF_TILES
FRAME_INPUTS = frozenset(INPUTS) - _OF_TILES
_LOSS_OVER_TIME = frozenset({"losses", "times"})
_TRAINED_ON_THE_POOL = frozenset({"graph_embeddings", "vaal_scores", "ta_vaal_scores"})

DEFAULT = "auto"
STRATEGIES = {
    DEFAULT: AUTO,
    "random": Strategy(
        baselines.random, _NOTHING, "Uniformly at random.", lambda o: Ranking(baselines.random_signal(o))
    ),
    "fixed_step": Strategy(baselines.fixed_step, _NOTHING, "Evenly spaced.", FixedStep),
    "entropy": most_uncertain(entropy_of, "probabilities", summary="The highest entropy."),
    "least_confidence": most_uncertain(least_confidence_of, "probabilities", summary="The least sure first choice."),
    "margin": most_uncertain(margin_of, "probabilities", summary="The closest call between two choices."),
    "mutual_information": most_uncertain(
        mutual_information_of, "passes", summary="The most disagreement among dropout passes or an ensemble."
    ),
    "box_disagreement": most_uncertain(
        box_disagreement_of, "passes", "box_spreads", summary="The widest spread of boxes and scores among them."
    ),
    "mc_dropout": most_uncertain(
        mutual_information_of, "passes", summary="The stream paper's name for `mutual_information`."
    ),
    "k_medoids": Strategy(k_medoids, _EMBEDDINGS, "The most typical of each cluster."),
    "core_set": Strategy(core_set, _EMBEDDINGS, "The furthest from each other."),
    "fnn": Strategy(fnn, _EMBEDDINGS, "The furthest from each other and from what is labelled."),
    "redal": Strategy(redal, _PREDICTIONS, "Entropy, weighted down within each cluster."),
    "spatiotemporal": Strategy(
        spatiotemporal, _EMBEDDINGS, "`fnn` on looks, place and time.", uses=lambda _: {"places", "times"}
    ),
    "loss": ranking(temporal.loss, frozenset({"losses"}), "The highest predicted loss."),
    "tpl": ranking(temporal.tpl, _LOSS_OVER_TIME, "Where the predicted loss changes fastest."),
    "tdlc": ranking(
        temporal.tdlc, _LOSS_OVER_TIME | _EMBEDDINGS, "Where the loss rises and the scene changes fastest."
    ),
    "tdls": diversifying(temporal.tpl, features, _LOSS_OVER_TIME | _EMBEDDINGS, "`tpl`, with diverse features."),
    "tegls": diversifying(temporal.tpl, gradients, _LOSS_OVER_TIME | _PREDICTIONS, "`tpl`, with diverse gradients."),
    "aled": diversifying(
        signal_of(entropy_of, "probabilities"), features, _PREDICTIONS, "Entropy, with diverse features."
    ),
    "badge": Strategy(badge, _PREDICTIONS, "Long and diverse gradients."),
    "batch_bald": Strategy(batch_bald, frozenset({"passes"}), "The most joint information across dropout passes."),
    "core_gcn": Strategy(core_gcn, frozenset({"graph_embeddings"}), "`fnn` on a graph network's features."),
    "vaal": Strategy(
        least_like_labelled("vaal_scores"), frozenset({"vaal_scores"}), "The least like the labelled set."
    ),
    "ta_vaal": Strategy(
        least_like_labelled("ta_vaal_scores"), frozenset({"ta_vaal_scores"}), "`vaal`, aware of the loss."
    ),
}
for _name in ("k_medoids", "core_set", "fnn"):
    STRATEGIES[f"entropy_{_name}"] = filtered(
        STRATEGIES["entropy"], STRATEGIES[_name], f"`{_name}` among the most uncertain."
    )
STRATEGIES["medal"] = filtered(
    STRATEGIES["entropy"],
    Strategy(furthest_on_average, _EMBEDDINGS, ""),
    "The furthest on average from what is labelled, among the most uncertain.",
)
_FOR_FRAMES_ONLY = {"aled", "badge", "batch_bald"}  # they need one prediction an item


def find_strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise InvalidInput(f"Unknown strategy '{name}'. Choose from: {', '.join(STRATEGIES)}.")
    return STRATEGIES[name]


def works_on_tiles(name: str) -> bool:
    return STRATEGIES[name].needs <= TILE_INPUTS and name not in _FOR_FRAMES_ONLY


def scenarios_of(strategy: Strategy) -> list[Scenario]:
    return [scenario for scenario in Scenario if strategy.method or not scenario.is_one_pass]


def require_scenario(name: str, scenario: Scenario) -> None:
    strategy = find_strategy(name)
    if scenario not in scenarios_of(strategy):
        reason = (
            "trains on the unlabelled pool"
            if strategy.needs & _TRAINED_ON_THE_POOL
            else "compares all candidates at once"
        )
        usable = [other for other, each in STRATEGIES.items() if each.method]
        raise InvalidInput(
            f"'{name}' {reason}, and in `{scenario}` each frame goes by only once. "
            f"Use `pool` or `pool_stream`, or one of: {', '.join(usable)}."
        )


def runnable_strategy(
    name: str, available: Collection[str], scenario: Scenario = Scenario.POOL, *, tiles: bool = False, hint: str = ""
) -> Strategy:
    """Refuse a strategy that cannot run on the `available` inputs, and name those that can."""
    require_scenario(name, scenario)
    usable = [
        other
        for other, each in STRATEGIES.items()
        if each.needs.issubset(available)
        and scenario in scenarios_of(each)
        and not (tiles and other in _FOR_FRAMES_ONLY)
    ]
    if name not in usable:
        missing = " and ".join(sorted(STRATEGIES[name].needs.difference(available))) or "one prediction an item"
        raise Conflict(f"'{name}' needs {missing}{hint}. These can run now: {', '.join(usable)}.")
    return STRATEGIES[name].given(available)
