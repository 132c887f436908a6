from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.conftest import CORNER, Api, car, until


@pytest.mark.parametrize(
    "tasks", [pytest.param(1200, marks=pytest.mark.slow), pytest.param(10_000, marks=pytest.mark.long)]
)
def test_fifty_annotators_finish_their_tasks_during_an_import(deployment, flat_cloud, tasks):
    header = "cloud,label,x,y,z,length,width,height,yaw\n"
    rows = [
        f"held-out,car,{CORNER[0] + 5 * (n % 200)},{CORNER[1] + 3 * (n // 200)},1200,4,2,2,0\n"
        for n in range(5 * tasks)
    ]
    with deployment.serve() as first, deployment.serve("--no-workers") as second:
        api = Api(first.url, first.token)
        project = api.project()
        project.add(flat_cloud(100, tasks // 100))
        project.add(flat_cloud(1), name="held-out.laz", split="test")
        rounds = [project.open_round(size=tasks // 2, held_out=0) for _ in range(2)]
        annotators = [Api(service.url, project.member().token) for service in (first, second) * 25]
        claimed, acknowledged = [], []

        def work(annotator):  # any reply but a success fails the test
            while task := project.claim(annotator)["task"]:
                claimed.append(task["id"])
                acknowledged.append(project.submit(task, *[car()] * (task["id"] % 4 == 0), by=annotator)["id"])

        with ThreadPoolExecutor(50) as threads:
            working = [threads.submit(work, annotator) for annotator in annotators]
            until(lambda: len(acknowledged) > tasks / 20)
            project.add(flat_cloud(40, 40), name="late.laz", split="validation")
            imported = project.import_labels(header + "".join(rows))
            assert (imported["status"], len(acknowledged) < tasks) == ("succeeded", True)
            for each in working:
                each.result()

        assert Counter(Counter(claimed).values()) == {1: tasks}
        assert {task["id"] for task in project.all("/tasks", status="submitted")} == set(acknowledged) == set(claimed)
        assert project.spent() == {"items": tasks, "boxes": tasks / 4, "cost": 13 * tasks / 100}
        assert (len(project.export(split="pool")), len(project.export(split="test"))) == (tasks / 4, 5 * tasks)
        trainings = [api.succeeded(job["id"])["id"] for job in project.all("/jobs", kind="train")]
        assert trainings == sorted(api.get(f"/rounds/{each['id']}")["job_id"] for each in rounds)
