"""Commands for projects."""

import json
import re
from typing import Annotated

import typer

from nextlabel.cli.options import LOCAL, AsJson, ProjectId, Server, Token, connect, given
from nextlabel.cli.output import print_table, show
from nextlabel.errors import InvalidInput


def projects(server: Server = LOCAL, token: Token = None, as_json: AsJson = False) -> None:
    """List your projects."""
    found = connect(server, token).projects()
    if as_json:
        print(json.dumps([each.model_dump(mode="json") for each in found]))
    else:
        print_table(["id", "name", "kind", "classes"], ([p.id, p.name, p.kind, ", ".join(p.classes)] for p in found))


def _class_spec(text: str) -> object:
    sized = re.fullmatch(r"(.+)=\s*([\d.]+)x([\d.]+)x([\d.]+)\s*", text)
    if "=" in text and not sized:
        raise InvalidInput(
            f"Write a class's size as length x width x height in metres, such as bus=12x2.5x3, not '{text}'."
        )
    return {"name": sized[1], "size": sized.groups()[1:]} if sized else text


def create(
    name: str,
    classes: Annotated[str, typer.Option(help="Names, with commas. A size may follow: bus=12x2.5x3.")],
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
    settings = given(tiling=tile_size and {"size": tile_size}, budget=budget, external=external, rectangles=rectangles)
    cost = given(per_item=per_item, per_box=per_box, currency=currency)
    names = [_class_spec(each) for each in classes.split(",") if each.strip()]
    project = connect(server, token).create_project(name, kind, names, cost=cost, **settings).read()
    show(as_json, project, f"Created project {project.id}.")


def status(
    project: ProjectId,
    wait: Annotated[bool, typer.Option("--wait", help="First wait for its jobs, such as training.")] = False,
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show a project's rounds, spend and score."""
    found = connect(server, token).project(project)
    if wait:
        found.wait()
    progress, cost = found.progress(), found.cost()
    if as_json:
        return print(json.dumps({"progress": progress.model_dump(mode="json"), "cost": cost.model_dump(mode="json")}))
    print_table(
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
    return show(False, progress, *lines, *filter(None, [progress.stop_reason]))
