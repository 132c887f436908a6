"""A manager's daily commands, on a running service."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextlabel.errors import InvalidInput, printable

if TYPE_CHECKING:
    from pydantic import BaseModel

    from nextlabel.client import Client

LOCAL = "http://127.0.0.1:8000"
Server = Annotated[str, typer.Option(envvar="NEXTLABEL_URL", show_envvar=True)]
Token = Annotated[str | None, typer.Option(envvar="NEXTLABEL_TOKEN", show_envvar=True)]
AsJson = Annotated[bool, typer.Option("--json", help="For scripts.")]
ProjectId = Annotated[int, typer.Argument(metavar="PROJECT", help="Its id.")]
RoundId = Annotated[int, typer.Argument(metavar="ROUND", help="Its id.")]
Format = Annotated[str | None, typer.Option("--format")]
Out = Annotated[Path, typer.Option(help="A file, or a folder to put it in.")]


def connect(server: str, token: str | None) -> "Client":
    from nextlabel.client import Client

    if not token:
        raise InvalidInput("Give a token in NEXTLABEL_TOKEN or --token. The first is in the data folder's admin-token.")
    return Client(server, token)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(
            *("" if cell is None else f"{cell:g}" if isinstance(cell, float) else printable(str(cell)) for cell in row)
        )
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)


def _show(as_json: bool, reply: "BaseModel", *lines: str) -> None:
    print(reply.model_dump_json() if as_json else "\n".join(map(printable, lines)))


def projects(server: Server = LOCAL, token: Token = None, as_json: AsJson = False) -> None:
    """List your projects."""
    found = connect(server, token).projects()
    if as_json:
        print(json.dumps([each.model_dump(mode="json") for each in found]))
    else:
        _table(["id", "name", "kind", "classes"], ([p.id, p.name, p.kind, ", ".join(p.classes)] for p in found))


def create(
    name: str,
    classes: Annotated[str, typer.Option(help="Names, with commas.")],
    kind: Annotated[str, typer.Option(help="point_cloud or image.")] = "point_cloud",
    tile_size: Annotated[float | None, typer.Option(help="Metres.")] = None,
    per_item: float | None = None,
    per_box: float | None = None,
    currency: str | None = None,
    budget: float | None = None,
    external: Annotated[bool, typer.Option("--external", help="You train the model.")] = False,
    rectangles: Annotated[bool, typer.Option("--rectangles", help="With --external: label 2D boxes.")] = False,
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Create a project."""
    settings = _given(tiling=tile_size and {"size": tile_size}, budget=budget, external=external, rectangles=rectangles)
    cost = _given(per_item=per_item, per_box=per_box, currency=currency)
    names = [each for each in classes.split(",") if each.strip()]
    project = connect(server, token).create_project(name, kind, names, cost=cost, **settings).read()
    _show(as_json, project, f"Created project {project.id}.")


def upload(
    project: ProjectId,
    paths: Annotated[list[str], typer.Argument(help="Files, zips and folders, or one s3:// prefix.")],
    split: Annotated[str, typer.Option(help="pool, validation or test.")] = "pool",
    survey: Annotated[str | None, typer.Option(help="They are abutting sheets of this survey.")] = None,
    sequence: Annotated[str | None, typer.Option(help="They are scans of this recording.")] = None,
    unit: Annotated[str | None, typer.Option(help="metre, foot, us_survey_foot, degree, ...")] = None,
    z_unit: str | None = None,
    sample_rate: Annotated[float | None, typer.Option(help="Frames a second; 0 takes all.")] = None,
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Upload clouds or drives, and wait until they are cut. Run it again to resume."""
    from rich.console import Console
    from rich.progress import Progress

    intake = _given(split=split, survey=survey, sequence=sequence, unit=unit, z_unit=z_unit, sample_rate=sample_rate)
    with Progress(console=Console(stderr=True), disable=as_json) as bars:
        sending, cutting = bars.add_task("Uploading"), bars.add_task("Cutting", total=1)
        job = (connect(server, token).project(project)).upload(
            *paths,
            progress=lambda done, total: bars.update(sending, completed=done, total=total),
            watch=lambda job: bars.update(cutting, completed=job.progress),
            **intake,
        )
    result = job.result or {}
    _show(
        as_json,
        job,
        f"Added {len(result['added']):,} sources. {len(result['already_there']):,} were there already.",
        *(f"Passed over: {path}" for path in result["passed_over"][:10]),
    )


def import_labels(
    project: ProjectId,
    file: Annotated[Path, typer.Argument(help="A file, a zip or a folder.")],
    format_: Format = None,
    covers: Annotated[str, typer.Option(help="Which clouds it lists every object of: named, all or none.")] = "named",
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Import existing labels."""
    job = connect(server, token).project(project).import_labels(file, format=format_, covers=covers)
    result = job.result or {}
    _show(as_json, job, f"Read {result['labels']:,} labels, of which {result['new_labels']:,} were new.")


def select(
    project: ProjectId,
    size: Annotated[int | None, typer.Option(help="Items to pick.")] = None,
    budget: Annotated[float | None, typer.Option(help="Or the most to spend.")] = None,
    fraction: Annotated[float | None, typer.Option(help="Or a share, such as 0.1.")] = None,
    strategy: Annotated[str, typer.Option(help="Several, with commas, are compared.")] = "auto",
    scenario: str = "pool",
    seed: int = 0,
    holdout: Annotated[int | None, typer.Option(help="Items to draw at random and score the model on.")] = None,
    fill: Annotated[bool, typer.Option("--fill", help="A full batch, even if the rest is poor value.")] = False,
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Propose and price a batch."""
    request = _given(
        size=size, budget=budget, fraction=fraction, scenario=scenario, seed=seed, holdout=holdout, fill=fill
    )
    comparison = connect(server, token).project(project).compare(strategy.split(","), **request)
    found = comparison.selections
    if as_json:
        return _show(True, comparison if len(found) > 1 else found[0])
    prices = ((each, each.cost_estimate) for each in found)
    _table(
        ["selection", "strategy", "items", "boxes", "cost", "low", "high", "currency"],
        ([s.id, s.strategy, p.items, p.boxes, p.cost, p.low, p.high, p.currency] for s, p in prices),
    )
    return _show(False, comparison, *dict.fromkeys(note for each in found for note in each.notes))


def open_round(
    project: ProjectId, selection: int, server: Server = LOCAL, token: Token = None, as_json: AsJson = False
) -> None:
    """Accept a selection, which makes its tasks."""
    opened = connect(server, token).project(project).open_round(selection)
    _show(as_json, opened, f"Round {opened.id} is {opened.status}, with {sum(opened.tasks.values()):,} tasks.")


def status(project: ProjectId, server: Server = LOCAL, token: Token = None, as_json: AsJson = False) -> None:
    """Show a project's rounds, spend and score."""
    found = connect(server, token).project(project)
    progress, cost = found.progress(), found.cost()
    if as_json:
        return print(json.dumps({"progress": progress.model_dump(mode="json"), "cost": cost.model_dump(mode="json")}))
    _table(
        ["round", "status", "strategy", "items", "done", "estimate", "cost"],
        (
            [r.round_id, r.status, r.strategy, r.estimate.items, r.actual.items, r.estimate.cost, r.actual.cost]
            for r in cost.rounds
        ),
    )
    lines = [
        "Items: " + ", ".join(f"{count:,} {state.replace('_', ' ')}" for state, count in progress.items.items()),
        f"Spent: {cost.spent.cost:g} {cost.currency}",
        f"Model: {progress.model_version or 'none yet'}" + ", retraining" * progress.retraining,
    ]
    lines += [] if progress.score is None else [f"Score: {progress.score:.3f}"]
    if advice := progress.advice:
        lines.append(
            f"One more round: about {advice.gain:+.3f} for {advice.cost:g}." + " Consider stopping." * advice.stop
        )
    return _show(False, progress, *lines, *filter(None, [progress.stop_reason]))


def _saved(as_json: bool, path: Path) -> None:
    print(json.dumps({"file": str(path)}) if as_json else f"Written to {path}")


def export(
    project: ProjectId,
    format_: Format = None,
    out: Out = Path(),
    split: str | None = None,
    predictions: Annotated[bool, typer.Option("--predictions", help="The model's, in place of labels.")] = False,
    weights: Annotated[bool, typer.Option("--weights", help="The model itself, for `predict`.")] = False,
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Download a project's labels."""
    found, query = connect(server, token).project(project), _given(format=format_, split=split, predictions=predictions)
    _saved(as_json, found.download_weights(out) if weights else found.export(out, **query))


def package(
    round_id: RoundId,
    format_: Annotated[str, typer.Option("--format")],
    out: Out = Path(),
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Download a round for a desktop tool."""
    _saved(as_json, connect(server, token).package(round_id, format_, out))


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
    _show(as_json, job, f"Submitted {len(result['submitted']):,} tasks.", *[left] * bool(result["unchanged"]))
