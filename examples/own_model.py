"""Train a model of your own on an external image project, and upload what it says of the pool.

Run it whenever the `model.retrain_due` webhook fires: NEXTLABEL_TOKEN=... python own_model.py URL PROJECT
"""

import os
import sys
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.linear_model import LogisticRegression

from nextlabel.client import Client


def embed(file: IO[bytes]) -> NDArray[np.float64]:
    """Your network goes here. This one sees only how much of each texture a picture has."""
    grey = np.asarray(Image.open(file).convert("L").resize((64, 48)), float)
    return np.log1p(np.abs(np.fft.rfft2(grey - grey.mean()))[:16, :16].ravel())


with Client(sys.argv[1], os.environ["NEXTLABEL_TOKEN"]) as client:
    project = client.project(int(sys.argv[2]))
    classes = project.read().classes
    pool = [(each, embed(file)) for each, file in project.items() if each.item.split == "pool"]
    known = [(classes.index(each.answer.label), vector) for each, vector in pool if each.answer and each.answer.label]
    model = LogisticRegression(max_iter=1000).fit([vector for _, vector in known], [label for label, _ in known])

    embeddings = np.array([vector for _, vector in pool])
    probabilities = np.zeros((len(pool), len(classes)))
    probabilities[:, model.classes_] = model.predict_proba(embeddings)
    item_ids = [each.item.id for each, _ in pool]
    project.upload_outputs(item_ids=item_ids, embeddings=embeddings, probabilities=probabilities)
