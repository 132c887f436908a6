"""The papers' figures."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nextlabel.geometry.arrays import Floats
from nextlabel.simulation.summary import Curves

_MAPPED_ROWS = 1500
_MARKERS = "os^Dv<>"


def _figure(panels: int, columns: int, size: tuple[float, float] = (6, 4.2)) -> tuple[Figure, list[Axes]]:
    mpl.rcParams["text.parse_math"] = False  # class names are users' text
    columns = min(columns, panels)
    rows = math.ceil(panels / columns)
    figure = Figure((size[0] * columns + 2, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(panels)]


def _lines(axes: Axes, curves: Mapping[str, Curves], x: str, y: str, *, with_area: bool = False) -> None:
    """Bands are one standard error over the seeds. A strategy with a single round is a level."""
    for number, (name, each) in enumerate(curves.items()):
        colour, mean, error = "black" if name == "auto" else f"C{number % 10}", each.mean(y), each.error(y)
        if len(mean) == 1:
            axes.axhline(mean[0], color=colour, linestyle=":", label=name)
            continue
        label = f"{name} ({each.area(y):.2f})" if with_area else name
        style = {"linestyle": "-" if number < 10 else "--", "marker": _MARKERS[number % len(_MARKERS)]}
        axes.plot(each.mean(x), mean, color=colour, label=label, markersize=4, **style)  # type: ignore[arg-type]
        axes.fill_between(each.mean(x), mean - error, mean + error, color=colour, alpha=0.12, linewidth=0)
    axes.set(xlabel=x, ylabel=y)
    axes.grid(alpha=0.3)


def draw_curves(curves: Mapping[str, Curves], pairs: Sequence[tuple[str, str]], path: Path) -> None:
    """One panel for each pair of columns."""
    figure, panels = _figure(len(pairs), 3 if len(pairs) > 4 else 2)
    for axes, (x, y) in zip(panels, pairs, strict=True):
        _lines(axes, curves, x, y)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=90)


def draw_results(curves: Mapping[str, Curves], classes: Sequence[str], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    draw_curves(curves, [("items", "score"), ("cost", "score")], folder / "score.png")
    draw_curves(curves, [("cost", f"score_{name}") for name in classes[:12]], folder / "class_scores.png")
    growing = {name: each for name, each in curves.items() if len(each.mean("items")) > 1} or curves
    draw_curves(growing, [("items", f"count_{name}") for name in classes[:12]], folder / "class_counts.png")
    if any(each.mean("boxes").any() for each in curves.values()):
        draw_curves(growing, [("items", "boxes"), ("items", "populated_items")], folder / "objects.png")
    figure, panels = _figure(2, 2)
    for axes, column in zip(panels, ("kl_to_uniform", "kl_to_pool"), strict=True):
        _lines(axes, growing, "round", column, with_area=True)
        axes.legend(title="strategy (area)", fontsize="small")
    figure.savefig(folder / "kl.png", dpi=90)


def draw_picks(embeddings: Floats, picks: Mapping[str, Sequence[Sequence[int]]], path: Path) -> None:
    """One t-SNE map of a sample of the pool and of the picks, and a panel for each strategy's rounds on it."""
    from sklearn.manifold import TSNE

    rng = np.random.default_rng(0)
    picked = np.unique([row for rounds in picks.values() for rows in rounds[1:] for row in rows]).astype(np.intp)
    rows = np.union1d(rng.permutation(picked)[:_MAPPED_ROWS], rng.permutation(len(embeddings))[:_MAPPED_ROWS])
    if len(rows) < 5 or not picks:
        return
    sample = embeddings[rows] + rng.normal(0, 1e-6, (len(rows), embeddings.shape[1]))  # identical rows break it
    places = TSNE(perplexity=min(30, len(rows) / 4), max_iter=400, random_state=0).fit_transform(sample)
    figure, panels = _figure(len(picks), 3, (4, 3.6))
    for axes, (name, rounds) in zip(panels, picks.items(), strict=True):
        when = np.zeros(len(embeddings))
        for number, its_rows in enumerate(rounds):
            when[list(its_rows)] = number
        later = when[rows] > 0
        axes.scatter(places[:, 0], places[:, 1], s=3, color="0.85")
        dots = axes.scatter(
            places[later, 0], places[later, 1], s=7, c=when[rows][later], vmin=1, vmax=max(len(rounds) - 1, 2)
        )
        axes.set(title=name, xticks=[], yticks=[])
    figure.colorbar(dots, ax=panels, label="round", shrink=0.6)
    figure.savefig(path, dpi=90)
