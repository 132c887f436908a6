"""A score for a project that has no validation data."""

import numpy as np

from tests.footage import CLASSES, label_of, pictures, write_video
from tests.service.conftest import car


def test_a_quarter_of_the_first_batch_is_held_out_and_nothing_near_it_is_ever_picked(api, client, flat_cloud):
    project = api.project(external=True)
    project.add(flat_cloud(40, 30))
    places = {tile["id"]: tile["origin"][:2] for tile in project.all("/tiles")}
    assert not any(item["held_out"] for item in project.select(size=80, strategy="random")["items"])
    first = project.select(size=80)
    held = [item["id"] for item in first["items"] if item["held_out"]]
    assert (len(first["items"]), len(held)) == (80, 20)
    api.post(f"{project.path}/rounds", selection_id=first["id"])
    rest = project.select(size=5000, strategy="random")
    others = [item["id"] for item in first["items"][20:] + rest["items"]]
    gaps = np.abs(np.array([places[each] for each in others])[:, None] - [places[each] for each in held]).max(axis=2)
    assert gaps.min() > 19
    assert "beside held-out" in rest["notes"][0]
    assert not any(item["held_out"] for item in project.select(size=80)["items"])

    for _ in held:
        project.submit(project.claim()["task"], car())
    own = client.project(project.id)
    assert [(each.held_out, each.answer) for each, _ in own.items(labelled=True, data=False)] == [(True, None)] * 20
    near_held = np.abs(np.array(list(places.values()))[:, None] - [places[each] for each in held]).max(axis=2) < 19
    assert [each.held_out for each, _ in own.items(data=False)] == near_held.any(axis=1).tolist()
    found = {"boxes": [[0, 0, 0.8, 4, 1.8, 1.6, 0.3]] * 15, "scores": [0.9] * 15, "classes": [0] * 15}
    own.upload_outputs(item_ids=list(places), detection_item_ids=held[:15], **found)
    score = own.progress().models[0].held_out
    assert (score.mean, score.items, round(score.low, 2), round(score.high, 2)) == (0.75, 20, 0.57, 0.87)


def test_held_out_frames_are_scored_and_never_trained_on(api, tmp_path):
    project = api.project(kind="image", classes=[*CLASSES, "secret"], training={})
    project.add(write_video(tmp_path / "slow.mp4", pictures(150), [1000 * n for n in range(150)]))
    selection = project.select(size=40, held_out=6)
    held = {item["id"] for item in selection["items"] if item["held_out"]}
    api.post(f"{project.path}/rounds", selection_id=selection["id"])
    while task := project.claim()["task"]:
        label = "secret" if task["item_id"] in held else label_of(task["frame"]["frame"])
        receipt = api.post(f"/tasks/{task['id']}/submit", label=label)
    api.succeeded(receipt["job_id"])
    progress = project.get("/reports/progress")
    assert (progress["score"], progress["models"][0]["held_out"]["items"]) == (0, 6)
    assert "secret" not in {row["label"] for row in project.export(predictions=True)}
