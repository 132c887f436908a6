import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from nextlabel.cli.options import AsJson, Format
from nextlabel.errors import InvalidInput, printable

_ROWS_SHOWN = 20


def inspect(
    file: Annotated[Path, typer.Argument(exists=True)], format_: Format = None, as_json: AsJson = False
) -> None:
    """Show what is read from a cloud, a drive or labels. --format names a label format."""
    from nextlabel.formats import drive

    if file.is_dir():  # as `import-labels` sends it
        with TemporaryDirectory() as scratch:
            return inspect(Path(shutil.make_archive(f"{scratch}/{file.resolve().name}", "zip", file)), format_, as_json)
    suffix = file.suffix.lower()
    if not file.stat().st_size and not format_:
        raise InvalidInput(f"{file.name} is empty.")
    facts = _labels(file, format_) if format_ or suffix in (".zip", ".json", ".xml", ".txt", ".csv") else None
    facts = facts or (_drive(file) if suffix in drive.SUFFIXES else _cloud(file))
    if as_json:
        return print(json.dumps(facts))
    for name, value in facts.items():
        is_rows = name in ("boxes", "labels")
        print(printable(f"{name}: {len(value) if is_rows else value}"))
        for row in value[:_ROWS_SHOWN] if is_rows else []:
            print(" ", *(f"{cell:.10g}" if isinstance(cell, float) else printable(str(cell)) for cell in row.values()))
    return None


def _labels(path: Path, stated: str | None) -> dict[str, Any] | None:
    """None for a file that does not hold labels."""
    from nextlabel.formats import labels
    from nextlabel.formats.labels.boxes_csv import COLUMNS, box_rows

    if labels.is_companion(path):
        return {"companion": True, "note": "It is read together with the label files beside it."}
    of_boxes = labels.holds_boxes(path, stated)
    if of_boxes is None:
        if path.suffix.lower() in (".json", ".xml"):
            raise InvalidInput(f"{path.name} is in no label format that can be told from its content. Give --format.")
        return None
    if not of_boxes:
        named = labels.read_classes(path, str(path), stated)
        return {"labels": [{"drive": c.drive, "frame": c.frame, "image": c.image, "label": c.label} for c in named]}
    found = labels.read_boxes(path, str(path), stated)
    rows = [dict(zip(COLUMNS, row, strict=True)) for cloud, boxes in found.items() for row in box_rows(cloud, boxes)]
    return {"clouds": len(found), "boxes": rows}


def _cloud(path: Path) -> dict[str, Any]:
    from nextlabel.formats.clouds import open_cloud

    file = open_cloud(path)
    units, points = file.units, sum(map(len, file.own_chunks()))
    low, high = file.bounds.round(9).tolist() if points else (None, None)
    facts = {"points": points, "min": low, "max": high, "unit": units.name}
    extras = {"z_unit": units.z_name != units.name and units.z_name, "non_finite": file.non_finite}
    return facts | {name: value for name, value in extras.items() if value}


def _drive(path: Path) -> dict[str, Any]:
    from nextlabel.formats.drive import open_footage

    footage = open_footage(path)
    facts: dict[str, Any] = {}
    for count, shot in enumerate(footage.shots(), start=1):
        facts = facts or dict(zip(("width", "height"), shot.picture().size, strict=True))
        facts |= {"frames": count, "last_time": round(shot.time, 6)}
    return facts | {"notes": footage.notes}
