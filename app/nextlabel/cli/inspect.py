import json
from pathlib import Path
from typing import Annotated, Any

import typer


def inspect(file: Path, as_json: Annotated[bool, typer.Option("--json", help="For scripts.")] = False) -> None:
    """Show what the importer reads from a cloud, a video, a zip of images or an image."""
    facts = _cloud(file) if file.suffix.lower() in (".las", ".laz") else _drive(file)
    print(json.dumps(facts) if as_json else "\n".join(f"{name}: {value}" for name, value in facts.items()))


def _cloud(path: Path) -> dict[str, Any]:
    import numpy as np

    from nextlabel.formats.las import LasFile

    file = LasFile(path)
    bounds = np.array([[chunk.min(axis=0), chunk.max(axis=0)] for chunk in file.chunks()]).reshape(-1, 4)
    own = (bounds[:, :3] / file.units.box_scale[:3]).round(9)
    low, high = (own.min(axis=0).tolist(), own.max(axis=0).tolist()) if len(own) else (None, None)
    return {"points": file.count, "min": low, "max": high, "unit": file.units.name}


def _drive(path: Path) -> dict[str, Any]:
    from nextlabel.formats.drive import open_footage

    footage = open_footage(path)
    facts: dict[str, Any] = {}
    for count, shot in enumerate(footage.shots(), start=1):
        facts = facts or dict(zip(("width", "height"), shot.picture().size, strict=True))
        facts |= {"frames": count, "last_time": round(shot.time, 6)}
    return facts | {"notes": footage.notes}
