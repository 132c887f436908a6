import json

import numpy as np
import pytest
from typer.testing import CliRunner

from nextlabel.cli import app
from nextlabel.geometry.boxes import BOX_FIELDS


def test_every_public_file_gives_its_answer_through_inspect(shared):
    answers = json.loads((shared / "formats/expected.json").read_text())
    assert len(answers) > 80
    for name, expected in answers.items():
        run = CliRunner().invoke(app, ["inspect", str(shared / "formats" / name), "--json"], catch_exceptions=False)
        found = json.loads(run.stdout)
        for key in {"points", "unit", "z_unit", "non_finite", "width", "height", "frames", "companion"} & set(expected):
            assert found.get(key, found.get("clouds")) == expected[key], (name, key)
        if expected.get("points"):
            np.testing.assert_allclose([found["min"], found["max"]], [expected["min"], expected["max"]], 1e-12, 1e-6)
        if "boxes" in expected:
            assert len(found["boxes"]) == expected["boxes"], name
        if "first_box" in expected:
            first = found["boxes"][0]
            assert [first[field] for field in BOX_FIELDS] == pytest.approx(expected["first_box"], abs=1e-4), name
            assert first["label"] == expected["first_label"]
