"""Mean curves over seeds, and what the papers read from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextlabel.evaluation.curves import area_under
from nextlabel.geometry.arrays import Floats

Result = Mapping[str, Any]


@dataclass(frozen=True)
class Curves:
    """One strategy's results, over the rounds that all of its seeds reached."""

    runs: Sequence[Sequence[Result]]

    def values(self, column: str) -> Floats:
        """(seeds, rounds), with NaN where there is no value."""
        rounds = min(map(len, self.runs))
        return np.array([[row[column] for row in run[:rounds]] for run in self.runs], float)

    def mean(self, column: str) -> Floats:
        return np.asarray(self.values(column).mean(axis=0))

    def error(self, column: str) -> Floats:
        """The mean's standard error, and 0 with one seed."""
        return np.asarray(self.values(column).std(axis=0) / max(len(self.runs) - 1, 1) ** 0.5)

    def area(self, column: str) -> float:
        return area_under(self.mean(column).tolist())

    def spend_to_reach(self, mark: float, column: str) -> float | None:
        """After the first batch, where the mean curve first crosses `mark`, with straight lines between rounds."""
        scores, spent = self.mean(column), self.mean("cost") - self.mean("cost")[0]
        if not (scores >= mark).any():
            return None
        first = int((scores >= mark).argmax())
        return float(np.interp(mark, scores[first - 1 : first + 1], spent[first - 1 : first + 1])) if first else 0.0


def curves_of(results: Sequence[Result]) -> dict[str, Curves]:
    runs: dict[str, dict[Any, list[Result]]] = {}
    for row in results:
        runs.setdefault(row["strategy"], {}).setdefault(row["seed"], []).append(row)
    return {strategy: Curves(list(by_seed.values())) for strategy, by_seed in runs.items()}


def summary_rows(curves: Mapping[str, Curves]) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for strategy, each in curves.items():
        row = {name: each.mean(name)[-1] for name in ("items", "boxes", "populated_items", "cost", "score")}
        row |= {"score_error": each.error("score")[-1], "gain": row["score"] - each.mean("score")[0]}
        row |= {"area_under_curve": each.area("score")}
        row |= {f"area_{name}": each.area(name) for name in ("kl_to_uniform", "kl_to_pool")}
        numbers = {name: None if np.isnan(value) else round(float(value), 4) for name, value in row.items()}
        rows.append({"strategy": strategy, "seeds": len(each.runs), **numbers})
    return rows
