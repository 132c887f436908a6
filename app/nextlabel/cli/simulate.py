import re
from pathlib import Path
from typing import Annotated, Any

import typer

from nextlabel.cli.demo import Steps
from nextlabel.errors import InvalidInput


def simulate(
    dataset: Annotated[Path, typer.Argument(help="A labelled data set.")],
    strategy: Annotated[
        str, typer.Option(help="Names, with commas. `full` trains once on everything.")
    ] = "random,entropy_core_set",
    seeds: Annotated[str, typer.Option(help="Whole numbers, with commas.")] = "1",
    initial: Annotated[
        str, typer.Option(help="Random items for the first model: a count or a share.")
    ] = "200",
    batch: Annotated[
        str, typer.Option(help="Items in each later round: a count, or a share such as 10%.")
    ] = "200",
    rounds: Annotated[int, typer.Option(min=0, help="Rounds after the first model.")] = 4,
    out: Annotated[Path, typer.Option(help="A run that was interrupted here is resumed.")] = Path("results"),
    metric: Annotated[str, typer.Option(help="euclidean, cosine or correlation.")] = "correlation",
    tile_size: Annotated[float | None, typer.Option(min=1, help="Metres.")] = None,
    stop_score: Annotated[float | None, typer.Option(help="Stop at this validation score.")] = None,
    stop_cost: Annotated[float | None, typer.Option(help="Stop at this cost.")] = None,
    steps: Steps = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at once. By default, one a core.")] = None,
) -> None:
    """Replay the loop on labelled data, to compare strategies."""
    from tempfile import TemporaryDirectory

    from rich.progress import Progress

    from nextlabel.evaluation.stopping import StoppingRules
    from nextlabel.formats.dataset import read_dataset
    from nextlabel.geometry.tiling import Tiling
    from nextlabel.selection.pool import Metric
    from nextlabel.selection.registry import find_strategy
    from nextlabel.simulation.replay import FULL, Plan
    from nextlabel.simulation.simulate import Simulation, claim_folder, run_simulation
    from nextlabel.simulation.tile_world import TileWorld

    strategies = _listed(strategy)
    for name in set(strategies) - {FULL}:
        find_strategy(name)
    if not all(seed.isdecimal() and int(seed) < 2**32 for seed in _listed(seeds)):
        raise InvalidInput(f"--seeds takes whole numbers with commas, such as 1,42, not '{seeds}'.")
    labelled = read_dataset(dataset)
    tiling = Tiling.for_sizes([None], tile_size)
    with TemporaryDirectory(prefix="nextlabel-tiles-") as scratch, Progress() as bars:
        bar = bars.add_task("Replaying", total=1)
        world = TileWorld(labelled, tiling, Path(scratch))
        sizes = _count("--initial", initial, world.size), _count("--batch", batch, world.size)
        plan = Plan(
            *sizes, rounds, Metric.named(metric), steps, StoppingRules(score=stop_score, cost=stop_cost)
        )
        setting = {"data set": labelled.fingerprint(), "--initial": plan.initial, "--batch": plan.batch}
        claim_folder(out, setting | {"--metric": metric, "--steps": steps, "--tile-size": tiling.size})
        results = run_simulation(
            Simulation(world, plan, out),
            strategies,
            list(dict.fromkeys(map(int, _listed(seeds)))),
            jobs,
            lambda done: bars.update(bar, completed=done),
        )
    _print_table(results)
    print(f"Written to {out / 'results.csv'}")


def _listed(text: str) -> list[str]:
    return list(dict.fromkeys(part.strip() for part in text.split(",")))


def _count(option: str, text: str, pool: int) -> int:
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) *%", text.strip()):
        return max(round(pool * float(match[1]) / 100), 1)
    if not text.strip().isdecimal() or not int(text):
        raise InvalidInput(f"{option} takes a count above 0 or a share such as 10%, not '{text}'.")
    return int(text)


def _print_table(results: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Table

    columns = [
        "strategy",
        "seed",
        "round",
        "items",
        "boxes",
        "cost",
        *(c for c in results[0] if c.startswith("score")),
    ]
    table = Table(*(name.removeprefix("score_") for name in columns), box=None)
    for row in results:
        cells = [row[name] for name in columns]
        table.add_row(*("" if c is None else f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells))
    Console(markup=False, width=200).print(table)
