from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from nextlabel.errors import Conflict

Rows = Iterator[list[object]]


def predict(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A cloud, a video or images.")],
    weights: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="From `nextlabel export --weights`.")],
    out: Path = Path("predictions.csv"),
    unit: Annotated[str | None, typer.Option(help="For a cloud that declares none, or the wrong one.")] = None,
    z_unit: str | None = None,
) -> None:
    """Run a project's model on a new file, with no server."""
    from nextlabel.formats.tables import csv_text
    from nextlabel.models.weights import read_about

    about = read_about(weights)
    rows = list(_boxes(file, weights, about, unit, z_unit) if "tiling" in about else _classes(file, weights, about))
    out.write_text(csv_text(rows), encoding="utf-8")
    print(f"{len(rows) - 1:,} predictions written to {out}")


def _boxes(path: Path, weights: Path, about: dict[str, Any], unit: str | None, z_unit: str | None) -> Rows:
    from nextlabel.formats.clouds import open_cloud
    from nextlabel.formats.labels.boxes_csv import COLUMNS, PREDICTION_COLUMNS, box_rows
    from nextlabel.formats.labels.named import to_named
    from nextlabel.formats.tiled_cloud import write_tiled_cloud
    from nextlabel.geometry.tiling import Tiling
    from nextlabel.models.scoring import detect
    from nextlabel.models.weights import load_detector

    file = open_cloud(path, None, unit, z_unit)
    with TemporaryDirectory() as folder:
        cloud = write_tiled_cloud(file.chunks(), Tiling(**about["tiling"]), Path(folder), file.name)
        [found] = detect(load_detector(weights), [cloud])
    yield [*COLUMNS, *PREDICTION_COLUMNS]
    yield from box_rows(path.stem, to_named(found.as_objects(), about["classes"], file.units, found.scores.tolist()))


def _classes(path: Path, weights: Path, about: dict[str, Any]) -> Rows:
    from nextlabel.formats.drive import open_footage
    from nextlabel.formats.images import Pixels, network_pixels
    from nextlabel.formats.labels.boxes_csv import PREDICTION_COLUMNS
    from nextlabel.formats.labels.labels_csv import COLUMNS
    from nextlabel.models.backbone import frame_features, load_backbone
    from nextlabel.models.weights import load_frame_model
    from nextlabel.settings import Settings

    footage, numbers = open_footage(path), []
    model, backbone = load_frame_model(weights), load_backbone(about["backbone"], Settings().weights_dir)
    if model.config["backbone"] != backbone.fingerprint:
        raise Conflict(
            f"This model was trained on other {about['backbone']} weights. Set NEXTLABEL_WEIGHTS_DIR to them."
        )

    def pixels() -> Iterator[Pixels]:
        for shot in footage.shots():
            numbers.append(shot.number)
            yield network_pixels(shot.picture())

    probabilities = model.probabilities(frame_features(backbone, pixels(), lambda count: None))
    yield [*COLUMNS, *PREDICTION_COLUMNS]
    for number, row in zip(numbers, probabilities, strict=True):
        yield [path.stem, number, about["classes"][row.argmax()], round(float(row.max()), 4), 1]
