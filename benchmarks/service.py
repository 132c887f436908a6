"""The API over HTTP on SQLite, as a project grows to a million tiles."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import eye_array

from benchmarks.measure import Line, Setup, duration, once, peak_memory, timed
from benchmarks.projects import CARS, Service, serving, tile_project
from nextlabel.client import Client, Project
from nextlabel.formats.labels.label_studio import choice_result
from nextlabel.schemas.tasks import TaskSummary
from nextlabel.selection import select
from nextlabel.services.selections import MAX_BATCH
from tests.service.studio import label_studio

_STRATEGIES = ("auto", "fnn", "entropy_fnn", "entropy_core_set", "entropy_k_medoids")
_REPORTS = ("cost", "progress", "classes", "annotators", "summary")


def _selections(service: Service, project: Project, outputs: dict[str, Any], names: Sequence[str]) -> Iterator[Line]:
    ids = outputs["item_ids"]
    labelled = np.isin(ids, [task.item_id for task in service.client.each(f"{project.path}/tasks", TaskSummary)])
    inputs = {name: outputs[name] for name in ("embeddings", "probabilities")}
    shown, size = eye_array(len(ids), format="csc")[:, ::2].tocsr(), min(550, len(ids) // 10)
    for name in names:
        with peak_memory(service.process) as peak:
            seconds, _ = timed(partial(project.select, strategy=name, size=size))
        given = {key: values for key, values in inputs.items() if name != "auto" or key != "embeddings"}
        bare, _ = timed(partial(select, name, size, labelled=labelled, shown=shown, **given))
        work = f"`{name}`, {size} of {len(ids):,} tiles with {labelled.sum():,} labelled"
        yield Line(work, seconds, "The bare function", bare, str(peak))


def _reading(project: Project) -> dict[str, float]:
    get = partial(project.client.request, "GET")
    source, last_round = project.sources()[0], project.rounds()[-1]
    tiles = f"{project.path}/tiles?cursor={source.item_count // 2}"
    paths = {
        "A page of tiles": tiles,
        "A page of one source's tiles": f"{tiles}&source_id={source.id}",
        "A page of one round's tasks": f"{project.path}/tasks?round_id={last_round.id}",
        "A page of submitted tasks": f"{project.path}/tasks?status=submitted",
        "The list of rounds": f"{project.path}/rounds",
        **{f"The `{name}` report": f"{project.path}/reports/{name}" for name in _REPORTS},
        "A source's map": f"/sources/{source.id}/map",
        "The embedding map": f"{project.path}/embedding-map",
    }
    return {name: timed(partial(get, path), 0.7)[0] for name, path in paths.items()}


def _pace(claim_and_submit: Callable[[], object], count: int) -> float:
    return statistics.median(once(claim_and_submit)[0] for _ in range(count))


def _our_pace(service: Service, project: Project, count: int) -> float:
    """As an annotator, with pre-labels going out and two boxes coming back."""
    call = partial(service.client.request, "POST")
    user = call("/users", json={"name": f"annotator-{len(project.rounds())}"}).json()
    call(f"{project.path}/members", json={"user": user["name"], "role": "annotator"})
    token = call("/tokens", json={"name": "benchmark", "user_id": user["id"]}).json()["token"]
    with Client(service.url, token, trust_env=False) as annotator:

        def work() -> None:
            task = annotator.request("POST", f"{project.path}/tasks/next").json()["task"]
            annotator.request("POST", f"/tasks/{task['id']}/submit", json={"boxes": CARS})

        return _pace(work, count)


def _label_studio_pace(setup: Setup, tasks: int, count: int) -> float:
    choices = '<Choices name="label" toName="image"><Choice value="car"/></Choices>'
    interface = f'<View><Image name="image" value="$image"/>{choices}</View>'
    with label_studio(setup.scratch) as http:
        created = http.post("/api/projects/", json={"title": "pace", "label_config": interface})
        path = f"/api/projects/{created.json()['id']}"
        for start in range(0, tasks, 10_000):
            some = [{"image": f"/{number}.jpg"} for number in range(start, min(start + 10_000, tasks))]
            http.post(f"{path}/import", json=some, timeout=600).raise_for_status()

        def work() -> None:
            task = http.get(f"{path}/next/").json()
            http.post(f"/api/tasks/{task['id']}/annotations/", json={"result": choice_result("car")}).raise_for_status()

        return _pace(work, count)


def _open_rounds(project: Project, tasks: int) -> None:
    for start in range(0, tasks, MAX_BATCH):
        project.open_round(project.select(strategy="random", size=min(MAX_BATCH, tasks - start)).id)


def run(setup: Setup) -> Iterator[Line]:
    """In both projects 1% of the tiles are answered, and another 9% wait in a round."""
    small, large, count = setup.sized(10_000, 1000), setup.sized(1_000_000, 2000), setup.sized(200, 20)
    with serving(setup.scratch / "small") as service:
        project, _ = tile_project(service, small, setup.scratch)
        service.answer(project, small // 100, boxes=CARS)
        _open_rounds(project, 9 * small // 100)
        small_reading, small_pace = _reading(project), _our_pace(service, project, count)
    with serving(setup.scratch / "large") as service:
        project, outputs = tile_project(service, large, setup.scratch)
        service.answer(project, first := setup.sized(550), boxes=CARS)
        yield from _selections(service, project, outputs, _STRATEGIES)
        service.answer(project, large // 100 - first, boxes=CARS)
        yield from _selections(service, project, outputs, _STRATEGIES[:2])
        _open_rounds(project, 9 * large // 100)
        for name, seconds in _reading(project).items():
            yield Line(f"{name}, {large:,} tiles", seconds, f"At {small:,}", small_reading[name])
        pace = _our_pace(service, project, count)
        opening, _ = once(partial(_open_rounds, project, 9 * large // 10))
        note = f"Selecting and opening {9 * large // 10:,} of them took {duration(opening)}"
        full_pace = _our_pace(service, project, count)
    yield Line(f"Claim and submit, {large:,} tasks", full_pace, f"At {small // 10:,}", small_pace, note)
    theirs = _label_studio_pace(setup, large // 10, count // 4)
    yield Line(f"Claim and submit, {large // 10:,} tasks", pace, "Label Studio", theirs)
