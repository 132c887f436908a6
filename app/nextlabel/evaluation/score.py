"""A model's score, for tiles and frames alike."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    """`by_class` leaves out classes with nothing to find. `mean` is None when that is all of them."""

    mean: float | None
    by_class: dict[str, float]
