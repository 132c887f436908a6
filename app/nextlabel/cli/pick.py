import json
from pathlib import Path
from typing import Annotated, Any

import typer

from nextlabel.cli.options import LOCAL, Server, Token, connect
from nextlabel.errors import Conflict


def pick(
    video: Annotated[Path, typer.Argument(help="A video, or a zip of images.")],
    model: Annotated[Path, typer.Option(help="A project's model.onnx.")],
    out: Annotated[Path, typer.Option(help="A folder for the picks and picks.csv.")],
    fraction: Annotated[float | None, typer.Option(help="The share of frames to keep, such as 0.1.")] = None,
    size: Annotated[int | None, typer.Option(help="Or their number.")] = None,
    strategy: str | None = None,
    scenario: Annotated[str, typer.Option(help="stream_batch, or stream to decide at once.")] = "stream_batch",
    seed: Annotated[int, typer.Option(min=0)] = 0,
    project: Annotated[int | None, typer.Option(help="Upload the picks to the project with this id.")] = None,
    server: Server = LOCAL,
    token: Token = None,
    name: Annotated[str | None, typer.Option(help="The drive's name. By default, the video's.")] = None,
    patience: Annotated[float, typer.Option(min=0, help="Seconds to wait for a lost connection.")] = 300,
) -> None:
    """Pick frames in one pass, with no server. Run it again to resume an upload."""
    from nextlabel.edge import Picker, Spool, Uploader
    from nextlabel.formats.drive import open_footage

    client = None if project is None else connect(server, token)
    footage = open_footage(video)
    picker = Picker(
        model,
        fraction=fraction,
        size=size,
        strategy=strategy,
        scenario=scenario,
        expected_frames=footage.expected_frames,
        seed=seed,
    )
    run = {
        "video": _identity(video),
        "model": _identity(model),
        "options": [fraction, size, picker.strategy, scenario, seed],
    }
    record = out / "run.json"
    earlier = json.loads(record.read_text()) if record.exists() else None
    if (out / "picks.csv").exists() and (earlier or {}) | {"finished": None} != run | {"finished": None}:
        raise Conflict(f"{out} holds the picks of another video, model or setting. Choose another --out.")
    spool = Spool(out)
    if not (earlier and earlier["finished"] and any(spool.entries())):
        record.write_text(json.dumps(run | {"finished": False}))
        spool.clear()
        for shot in footage.shots():
            spool.add(picker.push(shot.picture(), shot.time, shot.number))
        spool.add(picker.finish())
        record.write_text(json.dumps(run | {"finished": True}))
    print(*footage.notes, f"{len(list(spool.entries())):,} frames picked by {picker.strategy}, in {out}", sep="\n")
    if project is None and token:
        print("To upload them, run it again with --project.")
    if client and project is not None:
        with client:
            uploader = Uploader(
                client, project, name or video.stem, strategy=picker.strategy, scenario=scenario, patience=patience
            )
            selection = uploader.finish(spool).selection
        if selection:
            estimate = selection.cost_estimate
            print(f"Uploaded as selection {selection.id}, which will cost {estimate.cost:g} {estimate.currency}.")


def _identity(path: Path) -> list[Any]:
    return [path.name, path.stat().st_size, path.stat().st_mtime_ns]
