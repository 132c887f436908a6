"""What a replay needs from a labelled data set, which stands in for the database and the annotators."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from nextlabel.evaluation.score import Score
from nextlabel.geometry.arrays import Ints
from nextlabel.planning import Clouds
from nextlabel.progress import Progress


@dataclass(frozen=True)
class Answers:
    """What labelling some rows gave."""

    new_boxes: Ints  # for each row
    populated: int
    class_counts: Ints


@dataclass(frozen=True)
class Training:
    seed: int
    steps: int | None
    effort: float
    ensemble: int
    outputs: Collection[str]  # what the next selection needs
    folder: Path  # for the pool's bundle and the test split's `predictions.csv`
    previous: Path  # the last round's folder
    report: Progress


class World(Protocol):
    classes: list[str]
    size: int
    pool_class_counts: Ints
    drives: Ints | None  # each row's drive: 0 for the initial ones, then 1, 2, ... as listed
    clouds: Clouds | None

    def answer(self, rows: Ints) -> Answers: ...

    def describe(self, rows: Ints) -> list[dict[str, object]]: ...

    def retrain(self, rows: Ints, training: Training) -> tuple[Score, Score]:
        """Train on the rows' labels, and return the validation and test scores."""
