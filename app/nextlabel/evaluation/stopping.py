"""When to stop labelling."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StoppingRules:
    """Any rule that is met stops the project. None switches a rule off."""

    score: float | None = None
    rounds: int | None = None
    cost: float | None = None

    def reason(self, score: float | None, rounds: int, cost: float) -> str | None:
        if self.score is not None and score is not None and score >= self.score:
            return f"The score, {score:.3f}, has reached the target of {self.score:g}."
        if self.rounds is not None and rounds >= self.rounds:
            return f"The number of rounds, {rounds}, has reached the limit of {self.rounds}."
        if self.cost is not None and cost >= self.cost:
            return f"The spend, {cost:g}, has reached the limit of {self.cost:g}."
        return None
