"""Commands that move data and labels in and out."""

from pathlib import Path
from typing import Annotated

import typer

from nextlabel.cli.options import LOCAL, AsJson, Format, Out, ProjectId, Server, Token, connect, given
from nextlabel.cli.output import RETRAINING, show, show_saved
from nextlabel.errors import InvalidInput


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

    intake = given(split=split, survey=survey, sequence=sequence, unit=unit, z_unit=z_unit, sample_rate=sample_rate)
    with Progress(console=Console(stderr=True), disable=as_json, transient=True) as bars:
        sending, cutting = bars.add_task("Uploading"), bars.add_task("Cutting", total=1)
        job = (connect(server, token).project(project)).upload(
            *paths,
            progress=lambda done, total: bars.update(sending, completed=done, total=total),
            watch=lambda job: bars.update(cutting, completed=job.progress),
            **intake,
        )
    result = job.result or {}
    show(
        as_json,
        job,
        f"Added {len(result['added']):,} sources. {len(result['already_there']):,} were there already.",
        *(f"Passed over: {path}" for path in result["passed_over"][:10]),
    )


def import_labels(
    project: ProjectId,
    file: Annotated[Path, typer.Argument(help="A file, a zip or a folder.")],
    format_: Format = None,
    covers: Annotated[
        str | None, typer.Option(help="Which clouds it lists every object of: named, all or none.")
    ] = None,
    server: Server = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Import existing labels."""
    job = connect(server, token).project(project).import_labels(file, format=format_, covers=covers)
    result = job.result or {}
    notes = result["notes"] + [RETRAINING.format(project)] * bool(result["train_job_id"])
    show(as_json, job, f"Read {result['labels']:,} labels, of which {result['new_labels']:,} were new.", *notes)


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
    if weights and (format_ or split or predictions):
        raise InvalidInput("--weights downloads the model, so it takes no --format, --split or --predictions.")
    found, query = connect(server, token).project(project), given(format=format_, split=split, predictions=predictions)
    show_saved(as_json, found.download_weights(out) if weights else found.export(out, **query))
