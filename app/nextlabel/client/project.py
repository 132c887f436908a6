"""The API's daily calls, typed. Keyword arguments are the fields of the request."""

import io
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile

from nextlabel.client.http import Connection, Watch
from nextlabel.schemas.bulk import BulkItem
from nextlabel.schemas.common import Page
from nextlabel.schemas.jobs import JobKind, JobRead, JobStarted
from nextlabel.schemas.projects import Kind, ProjectBrief, ProjectRead
from nextlabel.schemas.reports import ClassesReport, CostReport, ProgressReport
from nextlabel.schemas.rounds import RoundRead
from nextlabel.schemas.selections import Comparison, SelectionRead
from nextlabel.schemas.sources import Formats, SourceRead
from nextlabel.schemas.tasks import NextTask, Receipt, TaskRead

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nextlabel.client.transfer import Progress


class Client(Connection):
    def create_project(self, name: str, kind: Kind | str, classes: Sequence[Any], **fields: Any) -> "Project":
        return self.project(self.post("/projects", ProjectRead, name=name, kind=kind, classes=classes, **fields).id)

    def project(self, project_id: int) -> "Project":
        return Project(self, project_id)

    def projects(self) -> list[ProjectBrief]:
        return list(self.each("/projects", ProjectBrief))

    def submit(self, task_id: int, **answer: Any) -> Receipt:
        return self.post(f"/tasks/{task_id}/submit", Receipt, **answer)

    def close_round(self, round_id: int) -> RoundRead:
        """Early. A round closes by itself after its last task."""
        return self.post(f"/rounds/{round_id}/close", RoundRead)

    def hand_over(self, round_id: int) -> Iterator[TaskRead]:
        """Lease all of the round's unanswered tasks, for another tool."""
        cursor: str | None = ""
        while cursor is not None:
            reply = self.request("POST", f"/rounds/{round_id}/handover", params={"cursor": cursor, "limit": 200})
            page = Page[TaskRead].model_validate_json(reply.content)
            yield from page.items
            cursor = page.next_cursor

    def package(self, round_id: int, format: str, out: Path | str, **query: Any) -> Path:
        return self.download("POST", f"/rounds/{round_id}/package", out, format=format, **query)

    def return_package(self, round_id: int, file: Path | str, **form: Any) -> JobRead:
        return self.wait(self.upload(f"/rounds/{round_id}/return-package", JobStarted, file, **form).job_id)


class Project:
    def __init__(self, client: Client, project_id: int) -> None:
        self.client, self.id, self.path = client, project_id, f"/projects/{project_id}"

    def read(self) -> ProjectRead:
        return self.client.get(self.path, ProjectRead)

    def upload(
        self,
        *paths: Path | str,
        progress: "Progress" = lambda done, total: None,
        watch: Watch = lambda job: None,
        **intake: Any,
    ) -> JobRead:
        """Files, folders and zips, or one `s3://` prefix. It waits until they are ingested, and resumes if repeated."""
        from nextlabel.client.transfer import files_in, send_files

        origin: dict[str, Any] = {"url": str(paths[0])}
        if len(paths) > 1 or not str(paths[0]).startswith("s3://"):
            suffixes = self.client.get(f"{self.path}/formats", Formats).sources
            with TemporaryDirectory() as scratch:
                files = files_in(list(map(Path, paths)), suffixes, Path(scratch))
                origin = {"upload_ids": send_files(self.client, self.id, files, progress)}
        return self.client.wait(
            self.client.post(f"{self.path}/sources/batch", JobStarted, **origin, **intake).job_id, watch
        )

    def wait(self) -> None:
        """Until its ingests, imports and training have ended. It raises if one of them fails."""
        jobs = partial(self.client.each, f"{self.path}/jobs", JobRead)
        while busy := [
            job for state in ("queued", "running") for job in jobs(status=state) if job.kind != JobKind.DELIVER
        ]:
            self.client.wait(busy[0].id)

    def sources(self) -> list[SourceRead]:
        return list(self.client.each(f"{self.path}/sources", SourceRead))

    def import_labels(self, file: Path | str, **form: Any) -> JobRead:
        """A file, a zip or a folder."""
        return self.client.wait(self.client.upload(f"{self.path}/labels", JobStarted, file, **form).job_id)

    def select(self, **request: Any) -> SelectionRead:
        return self.client.compute(f"{self.path}/selections", SelectionRead, **request)

    def compare(self, strategies: Sequence[str], **request: Any) -> Comparison:
        return self.client.compute(f"{self.path}/selections/compare", Comparison, strategies=strategies, **request)

    def open_round(self, selection_id: int) -> RoundRead:
        return self.client.post(f"{self.path}/rounds", RoundRead, selection_id=selection_id)

    def rounds(self) -> list[RoundRead]:
        return list(self.client.each(f"{self.path}/rounds", RoundRead))

    def next_task(self) -> TaskRead | None:
        return self.client.post(f"{self.path}/tasks/next", NextTask).task

    def progress(self) -> ProgressReport:
        return self.client.get(f"{self.path}/reports/progress", ProgressReport)

    def cost(self) -> CostReport:
        return self.client.get(f"{self.path}/reports/cost", CostReport)

    def classes(self) -> ClassesReport:
        return self.client.get(f"{self.path}/reports/classes", ClassesReport)

    def export(self, out: Path | str, **query: Any) -> Path:
        return self.client.download("GET", f"{self.path}/export", out, **query)

    def download_weights(self, out: Path | str) -> Path:
        return self.client.download("GET", f"{self.path}/model.safetensors", out)

    def items(self, *, labelled: bool = False, data: bool = True) -> Iterator[tuple[BulkItem, io.BytesIO]]:
        """Each item with its labels, and its file for `numpy.load` or `PIL.Image.open`."""
        cursor: str | None = ""
        with TemporaryDirectory() as folder:
            while cursor is not None:
                query = {"cursor": cursor, "limit": 1000, "labelled": labelled, "data": data}
                with ZipFile(
                    self.client.download("GET", f"{self.path}/items.zip", Path(folder, "page"), **query)
                ) as archive:
                    page = Page[BulkItem].model_validate_json(archive.read("items.json"))
                    yield from ((each, io.BytesIO(archive.read(each.file) if data else b"")) for each in page.items)
                cursor = page.next_cursor

    def upload_outputs(self, *, validation_score: float | None = None, **arrays: "ArrayLike") -> JobRead:
        """Your model's, as the project's next model version."""
        import numpy as np

        with TemporaryDirectory() as folder:
            np.savez(file := Path(folder) / "outputs.npz", allow_pickle=False, **arrays)
            started = self.client.upload(f"{self.path}/outputs", JobStarted, file, validation_score=validation_score)
        return self.client.wait(started.job_id)
