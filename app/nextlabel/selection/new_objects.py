"""`auto` for tiles: the most that is new about objects for each unit of cost."""

import heapq
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.selection.pool import Options, Picks, Pool, Prices, top

_EXPLORED_SHARE = 0.025
_SEEN_AGAIN = 0.25  # the worth of an object that another scan of its sequence has shown
_RARITY_POWER, _MAX_RARITY = 0.2, 2.0


def promising(pool: Pool, n: int, options: Options) -> Picks:
    """Before any model: a random sample that leans toward tiles in which things of the right height stand."""
    richness = pool.inputs.get("richness", np.ones(len(pool.labelled)))
    rows = top(pool, 3 * np.log(richness.clip(min=1e-9)) + options.generator().gumbel(size=len(richness)), n).rows
    return Picks(rows, richness[rows].astype(float))


def new_objects(pool: Pool, n: int, options: Options) -> Picks:
    """Lazily greedy, and then a few tiles at random, to find what the model cannot see."""
    prices, explored = options.prices, int(_EXPLORED_SHARE * n)
    rows: list[int] = []
    scores, note = [], None
    for row, score, boxes in _best_first(pool, prices, options.generator()):
        if not options.fill and rows and boxes < prices.least_boxes:
            note = (
                f"The best tile left should hold {boxes:.2f} new objects, far fewer than those labelled so far, "
                "so the rest are not worth their price. To have them anyway, set `fill`."
            )
            break
        rows.append(row)
        scores.append(score)
        if len(rows) == n - explored:
            break
    extra = promising(pool.without(rows), int(_EXPLORED_SHARE * len(rows)) if note else explored, options).rows
    return Picks(np.append(rows, extra), np.append(scores, np.zeros(len(extra))), note)


def _worth(probabilities: Floats, real: Floats) -> Floats:
    """A real object teaches more the less sure the model is of it, and a false alarm the surer."""
    confidence = 1 - probabilities[:, -1]
    shares = probabilities[:, :-1] / np.maximum(confidence, 1e-9)[:, None]
    counts = real @ shares + 1
    rarity = np.minimum((counts.max() / counts) ** _RARITY_POWER, _MAX_RARITY)
    return np.asarray(real * (1.25 - confidence / 2) * (shares @ rarity) + 0.5 * (1 - real) * confidence**2)


def _best_first(pool: Pool, prices: Prices, rng: np.random.Generator) -> Iterator[tuple[int, float, float]]:
    """Each candidate in turn, with its worth per cost and its expected boxes, given those before it."""
    assert pool.shown is not None
    shown, probabilities = csr_array(pool.shown.astype(bool)), pool.inputs["probabilities"].astype(float)
    real = (1 - probabilities[:, -1]) ** 2 if prices.boxes is None else prices.boxes.copy()
    worth = _worth(probabilities, real)
    things: Ints = np.unique(pool.inputs.get("same_objects", np.arange(len(real))), return_inverse=True)[1]
    paid = np.unique(shown[np.flatnonzero(pool.labelled)].indices)
    novelty = _SEEN_AGAIN ** np.bincount(things[paid], minlength=len(real)).astype(float)
    worth[paid] = real[paid] = 0
    unseen = prices.unseen_boxes * pool.inputs.get("richness", np.ones(len(pool.labelled)))
    floor = 1e-6 * (prices.per_item + prices.per_box) or 1.0  # free work is ranked by worth alone

    def cost(boxes: Floats) -> Floats:
        return floor + prices.per_item + prices.per_box * boxes

    # Ties are common among tiles with no detection, and the lowest rows would all be in one corner.
    rows = rng.permutation(pool.candidates)
    bounds = ((shown @ (worth * novelty[things]) + unseen) / cost(shown @ real + unseen))[rows]
    order = np.argsort(-bounds, kind="stable")
    waiting: list[tuple[float, int]] = []
    position = 0
    while position < len(order) or waiting:
        if position < len(order) and (not waiting or bounds[order[position]] >= -waiting[0][0]):
            index, position = int(order[position]), position + 1
        else:
            index = heapq.heappop(waiting)[1]
        row = int(rows[index])
        its = shown.indices[shown.indptr[row] : shown.indptr[row + 1]]
        boxes = real[its].sum() + unseen[row]
        score = float((worth[its] @ novelty[things[its]] + unseen[row]) / cost(boxes))
        rival = max(bounds[order[position]] if position < len(order) else 0, -waiting[0][0] if waiting else 0)
        if score < rival * (1 - 1e-9):
            heapq.heappush(waiting, (-score, index))
            continue
        novelty[things[its[worth[its] > 0]]] *= _SEEN_AGAIN
        worth[its] = real[its] = 0
        yield row, score, float(boxes)
