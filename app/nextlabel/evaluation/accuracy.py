"""The score of a frame classifier."""

from collections.abc import Sequence

from nextlabel.evaluation.score import Score
from nextlabel.geometry.arrays import Ints


def accuracy(predicted: Ints, labels: Ints, class_names: Sequence[str]) -> Score:
    """The share of all frames that are right, and of each class's frames."""
    right = predicted == labels
    by_class = {name: float(right[labels == index].mean()) for index, name in enumerate(class_names) if index in labels}
    return Score(float(right.mean()) if len(labels) else None, by_class)
