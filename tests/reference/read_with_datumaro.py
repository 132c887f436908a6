"""Run in Datumaro's environment: print what it reads from each folder, and write one of them in all its formats."""

import json
import shutil
import sys
from pathlib import Path

from datumaro import AnnotationType, Dataset

folder, found = Path(sys.argv[1]), {}
for kind in ("datumaro", "kitti_raw", "sly_pointcloud", "cvat"):
    dataset = Dataset.import_from(str(folder / kind), kind)
    [item] = dataset
    [each] = item.annotations
    found[kind] = [item.id, dataset.categories()[AnnotationType.label][each.label].name]
    if kind != "cvat":
        found[kind] += [each.position, each.scale, each.rotation]
        options = {"reindex": True, "allow_attrs": True} if kind == "kitti_raw" else {}
        Dataset.import_from(str(folder / "datumaro"), "datumaro").export(str(folder / f"from-{kind}"), kind, **options)
        shutil.make_archive(str(folder / f"from-{kind}"), "zip", folder / f"from-{kind}")
print(json.dumps(found))
