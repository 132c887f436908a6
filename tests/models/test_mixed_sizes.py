"""One detector for things of very different sizes, on steep ground."""

import numpy as np
import pytest

from nextlabel.formats.tiled_cloud import write_tiled_cloud
from nextlabel.geometry.boxes import Objects, in_footprint
from nextlabel.geometry.tiling import Tiling
from nextlabel.models.inputs import CloudLabels
from nextlabel.models.scoring import evaluate
from nextlabel.models.training import TrainingOptions, train_detector

CAR, SLOPE = (4.2, 1.8, 1.5), np.array([0.15, -0.05])


def hillside(seed, building, side):
    """As seen from the air, at four points a square metre, with a few on the walls."""
    rng, xy = np.random.default_rng(seed), np.random.default_rng(seed + 100).uniform(0, side, (4 * side**2, 2))
    z, boxes, classes = xy @ SLOPE, [], []
    for label, size, count in ((1, building, side**2 // int(12 * building[0] * building[1])), (0, CAR, side**2 // 400)):
        for _ in range(count):
            sizes, place = size * rng.uniform(0.9, 1.1, 3), rng.uniform(size[0] / 2, side - size[0] / 2, 2)
            if all(np.hypot(*(place - box[:2])) > 0.6 * (size[0] + box[3]) for box in boxes):
                boxes.append(box := np.array([*place, place @ SLOPE + sizes[2] / 2, *sizes, rng.uniform(-3, 3)]))
                classes.append(label)
                roof, wall = in_footprint(xy, box), ~in_footprint(xy, box, -0.2)
                z[roof] = box[2] + box[5] * np.where(wall[roof], rng.uniform(-0.5, 0.5, roof.sum()), 0.5)
    points = np.column_stack([xy + 500_000, z + rng.normal(0, 0.03, len(z)), np.ones(len(z))])
    objects = Objects.of(boxes, classes, [False] * len(boxes))
    objects.boxes[:, :2] += 500_000
    return points, objects


@pytest.mark.long
@pytest.mark.parametrize(("building", "side", "least"), [((16, 12, 60), 200, 0.7), ((60, 20, 60), 400, 0.25)])
def test_it_finds_both_cars_and_60_metre_buildings_on_a_slope(tmp_path, building, side, least):
    tiling, clouds = Tiling.for_sizes([CAR, building]), []
    for seed in range(4):
        points, objects = hillside(seed, building, side)
        cloud = write_tiled_cloud([points], tiling, tmp_path / str(seed), "hillside")
        clouds.append(CloudLabels(cloud, objects, np.ones(len(cloud), bool)))
    detector = train_detector(clouds[:3], tiling, TrainingOptions([CAR, building], steps=600), lambda done: None)
    score, _ = evaluate(detector, [(clouds[3].cloud, clouds[3].objects)], ["car", "building"])
    print(score)
    assert score.by_class["car"] > 0.8
    assert score.by_class["building"] > least
