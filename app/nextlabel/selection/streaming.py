"""The kinds of one-pass method, and the strategies that are made from them."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nextlabel.choices import Scenario
from nextlabel.geometry.arrays import Ints, run_starts
from nextlabel.selection.frames import Factors, Frames, Signal
from nextlabel.selection.log_det import Element, ElementSet
from nextlabel.selection.one_pass import Holder, Method, Pass, Pick, Quota, start_pass
from nextlabel.selection.pool import DUPLICATE_NOTE, Options, Picks, Pool, Strategy, top
from nextlabel.selection.sieve import Sieve

_KEPT_IN_MIND = 64
_FRAMES_PER_BLOCK = 4096


class _Top:
    def __init__(self, k: int) -> None:
        self._k = k
        self._heap: list[tuple[float, int]] = []

    def offer(self, element: Pick) -> None:
        push = heapq.heappush if len(self._heap) < self._k else heapq.heappushpop
        push(self._heap, (element[1], -element[0]))

    def held(self) -> set[int]:
        return {-negated for _, negated in self._heap}

    def choose(self, count: int) -> list[Pick]:
        return [(-negated, score) for score, negated in heapq.nlargest(count, self._heap)]


class Ranking:
    """The frames with the highest signal."""

    def __init__(self, signal: Signal) -> None:
        self._signal = signal

    def elements(self, ids: list[int], frames: Frames) -> list[Pick]:
        return list(zip(ids, self._signal(frames).tolist(), strict=True))

    def holder(self, k: int) -> Holder:
        return _Top(k)

    def score(self, element: Pick) -> float:
        return element[1]

    def keep(self, element: Pick) -> None:
        pass


class _EvenSpread:
    """Evenly spaced frames. When too many are held, every other one goes, so the length need not be known."""

    def __init__(self, k: int) -> None:
        self._limit, self._step, self._seen = 8 * k, 1, 0
        self._ids: list[int] = []

    def offer(self, element: Pick) -> None:
        if self._seen % self._step == 0:
            self._ids.append(element[0])
        if len(self._ids) > self._limit:
            self._ids, self._step = self._ids[::2], 2 * self._step
        self._seen += 1

    def held(self) -> set[int]:
        return set(self._ids)

    def choose(self, count: int) -> list[Pick]:
        return [(self._ids[position], 0.0) for position in evenly(len(self._ids), count)]


def evenly(length: int, count: int) -> Ints:
    """The middle of each of `count` equal parts."""
    return (2 * np.arange(count) + 1) * length // max(2 * count, 1)


class FixedStep(Ranking):
    def __init__(self, options: Options) -> None:
        super().__init__(lambda frames: np.zeros(frames.count))

    def holder(self, k: int) -> Holder:
        return _EvenSpread(k)


class Diversifying:
    """The set with the highest signal plus log-determinant."""

    def __init__(self, signal: Signal, factors: Factors) -> None:
        self._signal, self._factors, self._kept = signal, factors, ElementSet()

    def elements(self, ids: list[int], frames: Frames) -> list[Element]:
        rows = zip(ids, self._signal(frames).tolist(), *self._factors(frames), strict=True)
        return [Element.of(frame_id, signal, factors) for frame_id, signal, *factors in rows]

    def holder(self, k: int) -> Holder:
        return Sieve(k)

    def score(self, element: Element) -> float:
        return self._kept.gain(element)

    def keep(self, element: Element) -> None:
        if len(self._kept) == 2 * _KEPT_IN_MIND:
            recent, self._kept = self._kept.elements[_KEPT_IN_MIND:], ElementSet()
            for each in recent:
                self._kept.add(each)
        self._kept.add(element)


def open_pass(strategy: Strategy, quota: Quota, options: Options) -> Pass:
    """A pass over one drive, for a strategy that `runnable_strategy` has accepted."""
    assert strategy.method is not None
    method = strategy.method(options)
    return start_pass(method, options.scenario, quota, at_fixed_steps=isinstance(method, FixedStep))


def _drives(pool: Pool) -> list[Ints]:
    rows = np.arange(len(pool.labelled))
    return [rows] if pool.drives is None else np.split(rows, run_starts(pool.drives)[1:])


def _blocks(pool: Pool, needs: frozenset[str], rows: Ints) -> Iterator[tuple[Ints, Frames]]:
    for start in range(0, len(rows), _FRAMES_PER_BLOCK):
        block = rows[start : start + _FRAMES_PER_BLOCK]
        yield block, Frames(len(block), {name: pool.inputs[name][block] for name in needs})


def _candidate_elements(pool: Pool, strategy: Strategy, options: Options, first: Method) -> Iterator[tuple[int, Any]]:
    """Signals start afresh in each drive, and see its labelled frames too, as the camera did."""
    assert strategy.method is not None
    offered = np.zeros(len(pool.labelled), bool)
    offered[pool.candidates] = True
    for number, rows in enumerate(rows for rows in _drives(pool) if offered[rows].any()):
        method = strategy.method(options) if number else first
        for block, frames in _blocks(pool, strategy.needs, rows):
            elements = method.elements(block.tolist(), frames)
            yield from ((row, element) for row, element in zip(block.tolist(), elements, strict=True) if offered[row])


def pick_in_one_pass(strategy: Strategy, pool: Pool, n: int, options: Options) -> Picks:
    """Play the candidates as one stream."""
    one_pass = open_pass(strategy, Quota(size=n, length=len(pool.candidates)), options)
    picks = [
        pick
        for row, element in _candidate_elements(pool, strategy, options, one_pass.method)
        for pick in one_pass.offer(row, element)
    ]
    picks += one_pass.finish()
    note = DUPLICATE_NOTE if len(picks) < n and one_pass.forgone else None
    return Picks(np.array([row for row, _ in picks], np.intp), np.array([score for _, score in picks]), note)


def ranking(signal: Callable[[Options], Signal], needs: frozenset[str], summary: str) -> Strategy:
    def pick(pool: Pool, n: int, options: Options) -> Picks:
        scores = []
        for rows in _drives(pool):
            of_drive = signal(options)
            scores += [of_drive(frames) for _, frames in _blocks(pool, needs, rows)]
        return top(pool, np.concatenate(scores), n)

    return Strategy(pick, needs, summary, lambda options: Ranking(signal(options)))


def diversifying(
    signal: Callable[[Options], Signal], factors: Factors, needs: frozenset[str], summary: str
) -> Strategy:
    def pick(pool: Pool, n: int, options: Options) -> Picks:
        return pick_in_one_pass(strategy, pool, n, replace(options, scenario=Scenario.STREAM_BATCH))

    strategy = Strategy(pick, needs, summary, lambda options: Diversifying(signal(options), factors))
    return strategy
