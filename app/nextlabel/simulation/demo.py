"""The whole loop over HTTP against a running service."""

from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from nextlabel.client import Client
from nextlabel.formats.tables import csv_text
from nextlabel.schemas.jobs import JobStarted
from nextlabel.schemas.projects import ProjectRead
from nextlabel.schemas.reports import CostReport, ModelRead, ProgressReport, ScoreRead
from nextlabel.schemas.rounds import RoundRead
from nextlabel.schemas.selections import SelectionRead
from nextlabel.schemas.sources import SourceRead
from nextlabel.schemas.tasks import NextTask
from nextlabel.simulation.demo_scripts import Script


class Demo:
    def __init__(self, client: Client, script: Script, steps: int | None, console: Console) -> None:
        self._client, self._script, self._console = client, script, console
        project = client.post("/projects", ProjectRead, **script.project(), training={"steps": steps})
        self._project, self._name = f"/projects/{project.id}", project.name

    def run(self, rounds: int, batch: int | None, scratch: Path) -> None:
        self._upload()
        self._import_known_labels(scratch / "labels.csv")
        pool, noun = sum(self._progress().items.values()), self._script.noun
        self._console.print(f"{self._name}: {pool:,} {noun} in the pool.\n")
        for number in range(1, rounds + 1):
            selection = self._client.compute(
                f"{self._project}/selections", SelectionRead, **self._script.request(pool, batch)
            )
            if not selection.items:
                break
            self._play_round(number, selection)
        spent = self._cost().spent
        self._console.print(
            f"Paid {spent.cost:.2f} for {self._amount(spent.items, spent.boxes)}. "
            f"The model is at version {self._progress().model_version}."
        )

    def _bars(self) -> Progress:
        columns = TextColumn("{task.description:<22}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        return Progress(*columns, console=self._console, refresh_per_second=4)

    def _upload(self) -> None:
        with self._bars() as bars:
            sources = [
                self._client.upload(f"{self._project}/sources", SourceRead, path, **form)
                for path, form in bars.track(self._script.uploads(), description="Uploading")
            ]
            for source in bars.track(sources, description=f"Cutting into {self._script.noun}"):
                assert source.job_id is not None
                self._client.wait(source.job_id)

    def _import_known_labels(self, path: Path) -> None:
        """The other labels stay with the demo, which gives them out one task at a time."""
        rows, also_covers = self._script.known_labels()
        path.write_text(csv_text(rows), encoding="utf-8")
        job = self._client.wait(
            self._client.upload(f"{self._project}/labels", JobStarted, path, also_covers=also_covers).job_id
        )
        if job.result and job.result["train_job_id"]:
            self._console.print("The first model, from the initial drives", style="bold")
            self._print_scores(self._watch_training(job.result["train_job_id"]))

    def _play_round(self, number: int, selection: SelectionRead) -> None:
        self._console.print(f"Round {number}: {selection.strategy}", style="bold")
        self._client.post(f"{self._project}/rounds", RoundRead, selection_id=selection.id)
        with self._bars() as bars:
            for _ in bars.track(selection.items, description="Answering tasks"):
                task = self._client.post(f"{self._project}/tasks/next", NextTask).task
                assert task is not None
                answer = self._script.answer(task)
                self._client.request("POST", f"/tasks/{task.id}/{'submit' if answer else 'skip'}", json=answer)
        paid = self._cost().rounds[-1]
        job_id = self._client.get(f"/rounds/{paid.round_id}", RoundRead).job_id
        model = self._watch_training(job_id) if job_id else None
        estimate, actual = selection.cost_estimate, paid.actual
        self._console.print(
            f"  Estimated cost       {estimate.cost:.2f} ({estimate.low:.2f} to {estimate.high:.2f}), "
            f"{self._amount(estimate.items, estimate.boxes)}\n"
            f"  Actual cost          {actual.cost:.2f}, {self._amount(actual.items, actual.boxes)}"
        )
        if model:
            self._print_scores(model)

    def _watch_training(self, job_id: int) -> ModelRead:
        with self._bars() as bars:
            bar = bars.add_task("Retraining", total=1)
            self._client.wait(
                job_id, lambda job: bars.update(bar, completed=job.progress, description=job.stage or "Retraining")
            )
        return self._progress().models[-1]

    def _print_scores(self, model: ModelRead) -> None:
        for split, score in (("Validation", model.validation), ("Test", model.test)):
            self._console.print(f"  {f'{split} {self._script.score_name}':<21}{_describe(score)}")
        self._console.print()

    def _amount(self, items: int, boxes: float) -> str:
        return f"{items:,} {self._script.noun}" + (f" and {boxes:,.0f} boxes" if self._script.noun == "tiles" else "")

    def _cost(self) -> CostReport:
        return self._client.get(f"{self._project}/reports/cost", CostReport)

    def _progress(self) -> ProgressReport:
        return self._client.get(f"{self._project}/reports/progress", ProgressReport)


def _describe(score: ScoreRead | None) -> str:
    if score is None or score.mean is None:
        return "no labels to score against"
    return f"{score.mean:.3f} ({', '.join(f'{name} {value:.3f}' for name, value in score.by_class.items())})"
