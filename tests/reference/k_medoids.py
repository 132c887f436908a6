"""Runs in the reference environment: scikit-learn-extra's K-Medoids from given starts."""

import json
import sys

import numpy as np
from sklearn_extra.cluster import KMedoids

answers = []
for case in json.load(sys.stdin):
    rows = np.array(case["rows"])
    model = KMedoids(len(case["start"]), metric=case["metric"], method="alternate", init=rows[case["start"]]).fit(rows)
    answers.append(
        {"medoids": model.medoid_indices_.tolist(), "clusters": model.labels_.tolist(), "cost": model.inertia_}
    )
json.dump(answers, sys.stdout)
