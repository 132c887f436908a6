"""The tables and plots of docs/results.md. Usage: python benchmarks/evidence.py RUNS PLOTS

RUNS holds the `--out` folders of that page's commands.
"""

import csv
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from nextlabel.simulation.figures import draw_curves
from nextlabel.simulation.summary import Curves, curves_of

RUNS, PLOTS = map(Path, sys.argv[1:3])


def read(name: str) -> dict[str, Curves]:
    with (RUNS / name / "results.csv").open(encoding="utf-8") as file:
        return curves_of([{key: value or "nan" for key, value in row.items()} for row in csv.DictReader(file)])


def table(*rows: Sequence[object]) -> None:
    header, *body = rows
    print(*("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *body]), "", sep="\n")


def final(curves: Curves, column: str) -> str:
    return f"{curves.mean(column)[-1]:.3f} ± {curves.error(column)[-1]:.3f}"


def ranked(curves: dict[str, Curves], column: str) -> list[tuple[str, Curves]]:
    return sorted(curves.items(), key=lambda each: -each[1].mean(column)[-1])


def tiles(name: str, column: str, counts: list[str], more: dict[str, Curves]) -> None:
    curves = read(name) | more
    mark = curves["entropy_core_set"].mean(column)[-1]
    rows = []
    for strategy, each in ranked(curves, column):
        reach, amounts = each.spend_to_reach(mark, column), [each.mean(key)[-1] for key in ("cost", "boxes", *counts)]
        cells = [final(each, column), *(f"{amount:.0f}" for amount in amounts), f"{reach:.0f}" if reach else "never"]
        rows.append([f"`{strategy}`", *cells])
    table(["Strategy", "Final AP50", "Cost", "Objects", *counts, f"Spend to reach {mark:.3f}"], *rows)
    draw_curves(read(name), [("items", column), ("cost", column)], PLOTS / f"{name}.png")


def frames() -> None:
    shares = [(share, read(f"signs{share}"), read(f"minicar{share}")) for share in (10, 20)]
    rows = [
        [f"`{strategy}`", f"{share}%", final(signs[strategy], "score"), final(minicar[strategy], "score")]
        for share, signs, minicar in shares
        for strategy in signs
    ]
    table(["Strategy", "Of each drive", "`signs`", "`minicar`"], *rows)
    curves = {name: read(name) for name in ("signs", "minicar")}
    rows = [[f"`{strategy}`"] for strategy, _ in ranked(curves["minicar"], "score")]
    for name, of_set in curves.items():
        for row in rows:
            each = of_set[row[0].strip("`")]
            row += [final(each, "score"), f"{each.area('score'):.2f}"]
        draw_curves(of_set, [("items", "score")], PLOTS / f"{name}.png")
    table(["Strategy", "`signs`", "Area", "`minicar`", "Area"], *rows)


def steps(name: str) -> list[tuple[dict[str, float], dict[str, float]]]:
    """Every round of every run after the shared one, with the round before it."""
    runs = (run for curves in read(name).values() for run in curves.runs)
    numbers = (
        [{k: float(v) for k, v in row.items() if k not in ("strategy", "scenario")} for row in run] for run in runs
    )
    return [pair for run in numbers for pair in pairwise(run)]


def estimates(name: str) -> list[object]:
    errors, held = [], []
    for before, row in steps(name):
        cost, boxes = row["cost"] - before["cost"], row["boxes"] - before["boxes"]
        held.append(row["estimated_low"] <= cost <= row["estimated_high"])
        if row["round"] >= 2:
            errors.append([abs(row["estimated_cost"] / cost - 1), abs(row["estimated_boxes"] / max(boxes, 1) - 1)])
    return [f"`{name}`", len(held), *(f"{share:.1%}" for share in (*np.median(errors, axis=0), np.mean(held)))]


def advice(name: str) -> list[object]:
    pairs = [
        (before["advice_gain"], row["score"] - before["score"], before["advice_stop"]) for before, row in steps(name)
    ]
    likely, actual, stop = np.array([pair for pair in pairs if not np.isnan(pair[0])]).T
    groups = (stop == 1, stop == 0)
    cells = [
        f"{chosen.sum()}: {likely[chosen].mean():+.3f}, {actual[chosen].mean():+.3f}" if chosen.any() else "0"
        for chosen in groups
    ]
    return [f"`{name}`", *cells, f"{np.median(np.abs(likely - actual)):.3f}"]


longer = {"random, 1,200 a round": read("street-random")["random"]}
tiles("street", "score_car", ["count_large_vehicle", "count_person"], longer)
tiles("forest", "score", [], {})
frames()
table(["Set", "Rounds", "Cost", "Boxes", "In the interval"], *map(estimates, ["street", "forest"]))
table(["Set", "Stop", "Go on", "Median miss"], *map(advice, ["street", "forest", "signs", "minicar"]))
