"""The whole loop over HTTP against a running service."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from nextlabel.client import Client
from nextlabel.formats.boxes_csv import COLUMNS, box_rows
from nextlabel.formats.dataset import Dataset
from nextlabel.formats.tables import csv_text
from nextlabel.geometry.boxes import BOX_FIELDS, shifted
from nextlabel.geometry.tiling import Tiling
from nextlabel.schemas.items import TileRead
from nextlabel.schemas.jobs import JobStarted
from nextlabel.schemas.projects import ProjectRead
from nextlabel.schemas.reports import CostReport, ProgressReport, ScoreRead
from nextlabel.schemas.rounds import RoundRead
from nextlabel.schemas.selections import SelectionRead
from nextlabel.schemas.sources import SourceRead
from nextlabel.schemas.tasks import NextTask, Receipt


@dataclass(frozen=True)
class DemoPlan:
    rounds: int = 3
    batch: int | None = None
    steps: int | None = None


class Demo:
    def __init__(self, client: Client, dataset: Dataset, plan: DemoPlan, console: Console) -> None:
        self._client, self._dataset, self._plan, self._console = client, dataset, plan, console
        self._clouds = {cloud.name: cloud for cloud in dataset.clouds}
        project = client.post(
            "/projects",
            ProjectRead,
            name=dataset.name,
            kind="point_cloud",
            classes=dataset.classes,
            training={"steps": plan.steps},
        )
        self._project = f"/projects/{project.id}"

    def run(self, scratch: Path) -> None:
        self._upload()
        self._import_held_out_labels(scratch / "boxes.csv")
        pool = sum(self._progress().items.values())
        batch = self._plan.batch or min(max(pool // 12, 20), 200)
        self._console.print(f"{self._dataset.name}: {pool:,} tiles in the pool, {batch} a round.\n")
        for number in range(1, self._plan.rounds + 1):
            selection = self._client.post(f"{self._project}/selections", SelectionRead, size=batch)
            if not selection.items:
                break
            self._play_round(number, selection)
        spent, progress = self._cost().spent, self._progress()
        self._console.print(
            f"Labelled {spent.items:,} of {pool:,} tiles and {spent.boxes:,} objects for {spent.cost:.2f}. "
            f"The model is at version {progress.model_version}."
        )

    def _bars(self) -> Progress:
        columns = TextColumn("{task.description:<22}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        return Progress(*columns, console=self._console, refresh_per_second=4)

    def _upload(self) -> None:
        with self._bars() as bars:
            sources = [
                self._client.upload(f"{self._project}/sources", SourceRead, cloud.path, split=cloud.split)
                for cloud in bars.track(self._dataset.clouds, description="Uploading")
            ]
            for source in bars.track(sources, description="Cutting into tiles"):
                assert source.job_id is not None
                self._client.wait(source.job_id)

    def _import_held_out_labels(self, path: Path) -> None:
        """The pool's labels stay with the demo, which gives them out one task at a time."""
        held_out = [cloud for cloud in self._dataset.clouds if cloud.split != "pool"]
        rows = [
            row for c in held_out for row in box_rows(c.name, c.objects, self._dataset.classes, c.file.units)
        ]
        path.write_text(csv_text([COLUMNS, *rows]), encoding="utf-8")
        empty = [cloud.name for cloud in held_out if not len(cloud.objects)]
        self._client.wait(
            self._client.upload(f"{self._project}/labels", JobStarted, path, also_covers=empty).job_id
        )

    def _play_round(self, number: int, selection: SelectionRead) -> None:
        self._console.print(f"Round {number}: {selection.strategy}", style="bold")
        self._client.post(f"{self._project}/rounds", RoundRead, selection_id=selection.id)
        with self._bars() as bars:
            for _ in bars.track(selection.items, description="Answering tasks"):
                task = self._client.post(f"{self._project}/tasks/next", NextTask).task
                assert task is not None
                receipt = self._client.post(
                    f"/tasks/{task.id}/submit", Receipt, boxes=self._answer(task.tile)
                )
            assert receipt.job_id is not None
            bar = bars.add_task("Retraining", total=1)
            self._client.wait(
                receipt.job_id,
                lambda job: bars.update(bar, completed=job.progress, description=job.stage or "Retraining"),
            )
        estimate, actual, model = (
            selection.cost_estimate,
            self._cost().rounds[-1].actual,
            self._progress().models[-1],
        )
        self._console.print(
            f"  Estimated cost   {estimate.cost:.2f} ({estimate.low:.2f} to {estimate.high:.2f}), "
            f"{estimate.items} tiles and {estimate.boxes:.0f} boxes\n"
            f"  Actual cost      {actual.cost:.2f}, {actual.items} tiles and {actual.boxes} boxes\n"
            f"  Validation AP50  {_describe(model.validation)}\n"
            f"  Test AP50        {_describe(model.test)}\n"
        )

    def _answer(self, tile: TileRead) -> list[dict[str, Any]]:
        origin = np.array(tile.origin)
        objects = self._clouds[tile.source_name].objects.shown_by(origin, Tiling(tile.size, 0))
        return [
            dict(zip(BOX_FIELDS, box, strict=True), label=self._dataset.classes[label], ignore=bool(ignore))
            for box, label, ignore in zip(
                shifted(objects.boxes, -origin).tolist(), objects.classes, objects.ignore, strict=True
            )
        ]

    def _cost(self) -> CostReport:
        return self._client.get(f"{self._project}/reports/cost", CostReport)

    def _progress(self) -> ProgressReport:
        return self._client.get(f"{self._project}/reports/progress", ProgressReport)


def _describe(score: ScoreRead | None) -> str:
    if score is None or score.mean is None:
        return "no labels to score against"
    return f"{score.mean:.3f} ({', '.join(f'{name} {value:.3f}' for name, value in score.by_class.items())})"
