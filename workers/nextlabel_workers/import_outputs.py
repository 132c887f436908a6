"""Publish the outputs of a team's own model as the project's next model version."""

import numpy as np
from sqlalchemy import select

from nextlabel.db.tables import Item, Project
from nextlabel.errors import InvalidInput
from nextlabel.formats.bundle import write_bundle
from nextlabel.formats.outputs import read_outputs, rows_of
from nextlabel.schemas.sources import Split
from nextlabel.services import jobs, ledger
from nextlabel.services.backend import Backend, delete_after_commit
from nextlabel.services.frames import drive_index
from nextlabel.services.outlook import clouds_of
from nextlabel.services.rows import get
from nextlabel.services.sources import ready_sources
from nextlabel_workers.publishing import publish_version
from nextlabel_workers.runner import Report


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    arguments = attempt.arguments
    report(0, "Reading outputs")
    with backend.read() as session:
        project = get(session, Project, attempt.project_id)
        sources, spent = ready_sources(session, project.id, Split.POOL), ledger.total(session, project.id)
        clouds = clouds_of(session, project, sources)
        query = select(Item.source_id, Item.id).filter_by(project_id=project.id).order_by(Item.source_id, Item.ordinal)
        owners, ids = np.fromiter((n for row in session.execute(query) for n in row), np.int64).reshape(-1, 2).T
    box_width = 7 if clouds else 4 if project.rectangles else None
    outputs = read_outputs(
        backend.storage.path(arguments["file_key"]), arguments["filename"], len(project.classes), box_width
    )
    if len(unknown := outputs.item_ids[np.isin(outputs.item_ids, ids, invert=True)]):
        raise InvalidInput(
            f"Project {project.id} has no item {unknown[0]}, and {len(unknown):,} of item_ids are unknown."
        )
    rows = rows_of(ids, outputs.item_ids)
    by_source = [rows[slice(*np.searchsorted(owners, [source.id, source.id + 1]))] for source in sources]
    covered = [number for number, its_rows in enumerate(by_source) if (its_rows >= 0).any()]
    if not covered:
        raise InvalidInput("None of item_ids is in the pool.")
    parts = (
        outputs.part(by_source[number], None, clouds.layouts[number].origins, clouds.tiling.size)
        if clouds
        else outputs.part(by_source[number], np.array(drive_index(backend, sources[number]).times), None, 0)
        for number in covered
    )
    report(0.5, "Storing outputs")
    with backend.storage.writing(attempt.key("predictions")) as folder:
        write_bundle(folder, ([part] for part in parts))
    score = arguments["validation_score"]
    with backend.write() as session:
        job = jobs.succeed(session, attempt)
        job.result = {"items": sum(int((each >= 0).sum()) for each in by_source)}
        job.result |= publish_version(
            session,
            attempt,
            [sources[number].id for number in covered],
            spent=spent.model_dump(),
            device="external",
            validation=None if score is None else {"mean": score, "by_class": {}},
        )
        delete_after_commit(session, arguments["file_key"])
