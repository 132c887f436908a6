import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextlabel.cli.demo import Steps
from nextlabel.cli.output import print_table
from nextlabel.errors import InvalidInput

if TYPE_CHECKING:
    from nextlabel.selection.one_pass import Quota


def simulate(
    dataset: Annotated[Path, typer.Argument(help="A labelled data set.")],
    strategy: Annotated[
        str | None,
        typer.Option(help="Names, with commas. `full` trains once on everything. By default, random and the default."),
    ] = None,
    seeds: Annotated[str, typer.Option(help="Whole numbers, with commas.")] = "1",
    initial: Annotated[
        str, typer.Option(help="Random tiles for the first model. Frames start from the initial drives.")
    ] = "200",
    batch: Annotated[
        str | None, typer.Option(help="Items a round: a count or a share. [default: 200 tiles; 10% of a drive]")
    ] = None,
    rounds: Annotated[int | None, typer.Option(min=0, help="After the first model. [default: 4; one a drive]")] = None,
    out: Annotated[Path, typer.Option(help="A run that was interrupted here is resumed.")] = Path("results"),
    metric: Annotated[str, typer.Option(help="euclidean, cosine or correlation.")] = "correlation",
    scenario: Annotated[
        str | None,
        typer.Option(help="For frames. By default stream_batch, or pool_stream for a strategy that needs a pool."),
    ] = None,
    shuffle_drives: Annotated[bool, typer.Option("--shuffle-drives", help="Each seed has its own order.")] = False,
    backbone: Annotated[str, typer.Option(help="For frames: resnet18 or resnet34.")] = "resnet18",
    tile_size: Annotated[float | None, typer.Option(min=1, help="Metres.")] = None,
    stop_score: Annotated[float | None, typer.Option(help="Stop at this validation score.")] = None,
    stop_cost: Annotated[float | None, typer.Option(help="Stop at this cost.")] = None,
    steps: Steps = None,
    ensemble: Annotated[int, typer.Option(min=1, max=10, help="For tiles: networks in the detector.")] = 1,
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at once. By default, one a core.")] = None,
) -> None:
    """Replay the loop on labelled data, to compare strategies."""
    from rich.progress import Progress

    from nextlabel.choices import Metric, Scenario
    from nextlabel.evaluation.stopping import StoppingRules
    from nextlabel.formats.dataset import read_dataset
    from nextlabel.formats.drive_dataset import DriveDataset
    from nextlabel.simulation.replay import Plan
    from nextlabel.simulation.setup import check_strategies, prepare
    from nextlabel.simulation.simulate import run_simulation

    if not all(seed.isdecimal() and int(seed) < 2**32 for seed in _listed(seeds)):
        raise InvalidInput(f"--seeds takes whole numbers with commas, such as 1,42, not '{seeds}'.")
    labelled = read_dataset(dataset)
    drives = len(labelled.of("stream")) if isinstance(labelled, DriveDataset) else None
    plan = Plan(
        _quota("--initial", initial),
        _quota("--batch", batch or ("200" if drives is None else "10%")),
        rounds if rounds is not None else 4 if drives is None else drives,
        Metric.named(metric),
        Scenario.named(scenario) if scenario else None,
        shuffle_drives,
        steps,
        ensemble,
        StoppingRules(score=stop_score, cost=stop_cost),
    )
    strategies = check_strategies(_listed(strategy) if strategy else None, labelled, plan)
    with Progress() as bars:
        preparing, replaying = (bars.add_task(name, total=1) for name in ("Preparing", "Replaying"))
        simulation = prepare(
            labelled, plan, out, backbone, tile_size, lambda done: bars.update(preparing, completed=done)
        )
        numbers = list(dict.fromkeys(map(int, _listed(seeds))))
        results = run_simulation(
            simulation, strategies, numbers, jobs, lambda done: bars.update(replaying, completed=done)
        )
    _print_results(results)
    print(f"Written to {out / 'results.csv'}, with figures in {out / 'figures'}")


def _listed(text: str) -> list[str]:
    return list(dict.fromkeys(part.strip() for part in text.split(",")))


def _quota(option: str, text: str) -> "Quota":
    from nextlabel.selection.one_pass import Quota

    if (match := re.fullmatch(r"(\d+(?:\.\d+)?) *%", text.strip())) and float(match[1]):
        return Quota(fraction=float(match[1]) / 100)
    if not text.strip().isdecimal() or not int(text):
        raise InvalidInput(f"{option} takes a count above 0 or a share such as 10%, not '{text}'.")
    return Quota(size=int(text))


def _print_results(results: list[dict[str, Any]]) -> None:
    columns = ["strategy", "seed", "round", "items", "boxes", "cost", *(c for c in results[0] if c.startswith("score"))]
    rows = ([round(row[name], 3) if isinstance(row[name], float) else row[name] for name in columns] for row in results)
    print_table([name.removeprefix("score_") for name in columns], rows)
