"""Sieve-Streaming++ (Kazemi et al., 2019): one pass, O(k / epsilon) elements, 1/2 - epsilon of the best set."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable

from nextlabel.selection.log_det import Element, ElementSet

EPSILON = 0.1


class Sieve:
    def __init__(self, k: int, epsilon: float = EPSILON) -> None:
        self._k, self._ratio = k, 1 + epsilon
        self._sets = defaultdict[int, ElementSet](ElementSet)  # by the exponent of their threshold
        self._best = ElementSet()
        self._largest_single = 0.0
        self._reserve: list[tuple[float, int, Element]] = []  # the k best on their own, for topping up

    def offer(self, element: Element) -> None:
        alone = element.value_alone
        push = heapq.heappush if len(self._reserve) < self._k else heapq.heappushpop
        push(self._reserve, (alone, -element.id, element))
        if alone <= 0:
            return
        self._largest_single = max(self._largest_single, alone)
        lowest = max(self._best.value, self._largest_single) / (2 * self._k) / self._ratio
        first = math.ceil(math.log(lowest, self._ratio))
        for exponent in [each for each in self._sets if each < first]:
            del self._sets[exponent]
        # A gain is at most the value alone, so higher thresholds need not be tried.
        for exponent in range(first, math.floor(math.log(alone, self._ratio)) + 1):
            chosen = self._sets[exponent]
            if len(chosen.elements) < self._k and chosen.gain(element) >= self._ratio**exponent:
                chosen.add(element)
                if chosen.value > self._best.value:
                    self._best = chosen

    def _held(self) -> dict[int, Element]:
        sets = [self._best, *self._sets.values()]
        held = {element.id: element for chosen in sets for element in chosen.elements}
        return held | {element.id: element for _, _, element in self._reserve}

    def held(self) -> set[int]:
        return set(self._held())

    def best(self) -> ElementSet:
        """The algorithm's own answer, which may be short of k."""
        return self._best

    def choose(self, count: int) -> list[tuple[int, float]]:
        """`count` <= k ids with their gains: the best set, cut down or topped up greedily."""
        chosen = ElementSet()
        _extend(chosen, self._best.elements, count)
        taken = {element.id for element in chosen.elements}
        _extend(chosen, (element for element in self._held().values() if element.id not in taken), count)
        return [(element.id, gain) for element, gain in zip(chosen.elements, chosen.gains, strict=True)]


def _extend(chosen: ElementSet, candidates: Iterable[Element], count: int) -> None:
    """Lazy greedy: gains only fall, so a stale one is an upper bound."""
    queue = sorted((-element.value_alone, element.id, element) for element in candidates)
    while queue and len(chosen) < count:
        _, _, element = heapq.heappop(queue)
        fresh = (-chosen.gain(element), element.id, element)
        if queue and fresh > queue[0]:
            heapq.heappush(queue, fresh)
        else:
            chosen.add(element)
