"""The set value of `tdls`, `tegls` and `aled`: the sum of a signal, plus 0.5 x logdet(F Fᵀ + I)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextlabel.geometry.arrays import Floats
from nextlabel.selection.frames import Frames

DIVERSITY_WEIGHT = 0.5


def features(frames: Frames) -> list[Floats]:
    return [frames["embeddings"]]


def gradients(frames: Frames) -> list[Floats]:
    """The last layer's gradient under the predicted label: (p - onehot(argmax p)) ⊗ f."""
    errors = frames["probabilities"]
    errors[np.arange(frames.count), errors.argmax(axis=1)] -= 1
    return [errors, frames["embeddings"]]


@dataclass(frozen=True)
class Element:
    id: int
    signal: float
    factors: Sequence[Floats]
    square: float  # its vector's dot product with itself

    @classmethod
    def of(cls, frame_id: int, signal: float, factors: Sequence[Floats]) -> "Element":
        return cls(frame_id, signal, factors, math.prod(float(each @ each) for each in factors))

    @property
    def value_alone(self) -> float:
        """The most that it can add to any set."""
        return self.signal + DIVERSITY_WEIGHT * math.log1p(self.square)


class ElementSet:
    """Keeps the inverse of the Cholesky factor of F Fᵀ + I, so a gain is two small products."""

    def __init__(self) -> None:
        self.elements: list[Element] = []
        self.gains: list[float] = []
        self.value = 0.0
        self._inverse = np.zeros((0, 0))
        self._factors: list[Floats] = []

    def __len__(self) -> int:
        return len(self.elements)

    def _project(self, element: Element) -> tuple[Floats, float]:
        """The factor's next row, and the square of its diagonal entry."""
        size = len(self.elements)
        if not size:
            return np.empty(0), 1 + element.square
        products = self._factors[0][:size].dot(element.factors[0])
        for stored, factor in zip(self._factors[1:], element.factors[1:], strict=True):
            products *= stored[:size].dot(factor)
        row = self._inverse[:size, :size] @ products
        return row, max(1 + element.square - float(row.dot(row)), 1.0)

    def gain(self, element: Element) -> float:
        return element.signal + DIVERSITY_WEIGHT * math.log(self._project(element)[1])

    def add(self, element: Element) -> None:
        size, (row, pivot) = len(self), self._project(element)
        if size == len(self._inverse):
            extra = max(size // 2, 8)
            self._inverse = np.pad(self._inverse, (0, extra))
            stored = self._factors or [np.empty((0, len(factor))) for factor in element.factors]
            self._factors = [np.pad(each, ((0, extra), (0, 0))) for each in stored]
        self._inverse[size, :size] = -(row @ self._inverse[:size, :size]) / math.sqrt(pivot)
        self._inverse[size, size] = 1 / math.sqrt(pivot)
        for rows, factor in zip(self._factors, element.factors, strict=True):
            rows[size] = factor
        self.elements.append(element)
        self.gains.append(element.signal + DIVERSITY_WEIGHT * math.log(pivot))
        self.value += self.gains[-1]
