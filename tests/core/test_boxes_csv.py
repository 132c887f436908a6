import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextlabel.errors import InvalidInput
from nextlabel.formats.labels import read_boxes
from nextlabel.formats.labels.boxes_csv import COLUMNS, box_rows
from nextlabel.formats.labels.matching import match_boxes
from nextlabel.formats.labels.named import to_named
from nextlabel.formats.names import Names
from nextlabel.formats.tables import csv_text
from nextlabel.geometry.boxes import Objects
from nextlabel.geometry.units import Units

HEADER = "cloud,label,x,y,z,length,width,height,yaw,ignore\n"
ROW = "007,car,607705.865,-2.5,1.125,4,1.8,1.5,0.3,1\n"


def read(tmp_path, content, clouds=("007", "other"), classes=("van", "car")):
    path = tmp_path / "boxes.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = match_boxes(read_boxes(path, path.name), Names("cloud", clouds, [".laz"]), Names("class", classes))
    return {clouds[index]: objects for index, objects in found.items()}


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROW,
        "\ufeff" + (HEADER + ROW).replace("\n", "\r\n"),
        (HEADER + ROW).replace(",", ";").replace(".", ","),
        (HEADER + ROW).replace(",", "\t"),
        (HEADER + ROW).replace(",", " , "),
        "Survey, March\n\n" + HEADER.upper() + "\n,,,,,,,,,\n" + ROW + "\n",
        "note,ignore,yaw,height,width,length,z,y,x,label,cloud\nhi,TRUE,0.3,1.5,1.8,4,1.125,-2.5,607705.865,Car,007\n",
        HEADER + ROW.replace("007", "7"),
        HEADER + ROW.replace("007", "007.laz"),
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(tmp_path, text):
    [(cloud, objects)] = read(tmp_path, text).items()
    assert (cloud, objects.classes.tolist(), objects.ignore.tolist()) == ("007", [1], [True])
    assert objects.boxes.tolist() == [[607705.865, -2.5, 1.125, 4, 1.8, 1.5, 0.3]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER.replace("yaw,", "") + ROW, "no column called yaw"),
        (HEADER + ROW.replace("car", "lorry"), "line 2: unknown class 'lorry'"),
        (HEADER + ROW + ROW.replace("007", "8"), "line 3: unknown cloud '8'"),
        (HEADER + ROW.replace("1.8", "nan"), "width must be a finite number"),
        (HEADER + ROW.replace("1.8", "1e999"), "width must be a finite number"),
        (HEADER + ROW.replace("1.8", "-1.8"), "width must be above 0"),
        (HEADER + ROW[:20], "y must be a finite number"),
        (HEADER + ROW.replace(".", ","), "values and the header has 10"),
        (HEADER + ROW.replace("607705.865", '"607,705"'), "'607,705' is ambiguous"),
        (HEADER + ROW.replace(",1\n", ",maybe\n"), "ignore must be 0 or 1"),
        ((HEADER + ROW).encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(tmp_path, content)


names = st.text("=+-@'\",; aé1", min_size=1, max_size=6).filter(lambda name: name == name.strip())
box = st.tuples(*[st.floats(-6e6, 6e6)] * 3, *[st.floats(0.01, 100)] * 3, st.floats(-4, 4))


@given(names, names, st.lists(box, min_size=1, max_size=4), st.sampled_from([Units(), Units("foot", *[0.3048] * 4)]))
def test_boxes_survive_a_round_trip_and_names_never_become_formulas(tmp_path_factory, cloud, label, boxes, units):
    objects = Objects.of(boxes, [0] * len(boxes), [False] * len(boxes))
    text = csv_text([COLUMNS, *box_rows(cloud, to_named(objects, [label], units))])
    again = read(tmp_path_factory.mktemp("csv"), text, [cloud], [label])[cloud]
    np.testing.assert_allclose(again.boxes * units.box_scale, objects.boxes, atol=1e-6, rtol=0)
    assert all(cell[0] not in "=+-@" for row in csv.reader(text.splitlines()) for cell in row[:2])
