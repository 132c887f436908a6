"""Commands for selections and rounds."""

from pathlib import Path
from typing import Annotated

import typer

from nextlabel.cli.options import LOCAL, AsJson, Format, Out, ProjectId, RoundId, Server, Token, connect, given
from nextlabel.cli.output import RETRAINING, print_table, show, show_saved


def select(
    project: ProjectId,
    size: Annotated[int | None, typer.Option(help="Items to pick.")] = None,
    budget: Annotated[float | None, typer.Option(help="Or the most to spend.")] = None,
    fraction: Annotated[float | None, typer.Option(help="Or a share, such as 0.1.")] = None,
    strategy: Annotated[str, typer.Option(help="Several, with commas, are compared.")] = "auto",
    metric: Annotated[str, typer.Option(help="euclidean, cosine or correlation.")] = "correlation",
    scenario: Annotated[str, typer.Option(help="For frames, also pool_stream, stream_batch or stream.")] = "pool",
    source_id: Annotated[int | None, typer.Option(help="For frames: the current drive.")] = None,
    seed: int = 0,
    held_out: Annotated[int | None, typer.Option(help="Items to draw at random and score the model on.")] = None,
    fill: Annotated[bool, typer.Option("--fill", help="A full batch, even if the rest is poor value.")] = False,
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Propose and price a batch."""
    request = given(size=size, budget=budget, fraction=fraction, seed=seed, held_out=held_out, fill=fill)
    request |= given(metric=metric, scenario=scenario, source_id=source_id)
    comparison = connect(server, token).project(project).compare(strategy.split(","), **request)
    found = comparison.selections
    if as_json:
        return show(True, comparison if len(found) > 1 else found[0])
    prices = ((each, each.cost_estimate) for each in found)
    print_table(
        ["selection", "strategy", "items", "boxes", "cost", "low", "high", "currency"],
        ([s.id, s.strategy, p.items, p.boxes, p.cost, p.low, p.high, p.currency] for s, p in prices),
    )
    return show(False, comparison, *dict.fromkeys(note for each in found for note in each.notes))


def open_round(
    project: ProjectId, selection: int, server: Server = LOCAL, token: Token = None, as_json: AsJson = False
) -> None:
    """Accept a selection, which makes its tasks."""
    opened = connect(server, token).project(project).open_round(selection)
    show(as_json, opened, f"Round {opened.id} is {opened.status}, with {sum(opened.tasks.values()):,} tasks.")


def close_round(round_id: RoundId, server: Server = LOCAL, token: Token = None, as_json: AsJson = False) -> None:
    """End a round early, and retrain on its answers so far."""
    closed = connect(server, token).close_round(round_id)
    show(
        as_json, closed, f"Round {closed.id} is closed.", *[RETRAINING.format(closed.project_id)] * bool(closed.job_id)
    )


def package(
    round_id: RoundId,
    format_: Annotated[str, typer.Option("--format")],
    out: Out = Path(),
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Download a round for a desktop tool."""
    show_saved(as_json, connect(server, token).package(round_id, format_, out))


def return_package(
    round_id: RoundId,
    file: Annotated[Path, typer.Argument(help="The zip, or the folder that it was unpacked to.")],
    format_: Format = None,
    accept_unchanged: Annotated[bool, typer.Option("--accept-unchanged", help="All were looked at.")] = False,
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Submit the finished labels in a round's package."""
    job = connect(server, token).return_package(round_id, file, format=format_, accept_unchanged=accept_unchanged)
    result = job.result or {}
    left = f"{len(result['unchanged']):,} are unchanged and stay open. To submit them, add --accept-unchanged."
    show(as_json, job, f"Submitted {len(result['submitted']):,} tasks.", *[left] * bool(result["unchanged"]))
