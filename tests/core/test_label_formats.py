import json
import subprocess
import xml.etree.ElementTree as ET
from zipfile import ZipFile

import numpy as np
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextlabel.errors import InvalidInput
from nextlabel.formats.archives import zip_stream
from nextlabel.formats.labels import BOX_FORMATS, CLASS_FORMATS, read_boxes, read_classes
from nextlabel.formats.labels.geojson import geojson_text
from nextlabel.formats.labels.label_studio import label_studio_text
from nextlabel.formats.labels.matching import FrameFinder, image_name, match_boxes, match_classes
from nextlabel.formats.labels.named import NamedBox, NamedClass
from nextlabel.formats.names import Names
from nextlabel.formats.point_files import pcd_bytes
from nextlabel.geometry.units import Units
from tests.conftest import ROOT, required
from tests.footage import encoded, picture, write_zip

WORKED = [10, 2, -0.9, 4, 1.8, 1.6, 0.3]
WRITTEN = [name for name, each in BOX_FORMATS.items() if each.write]
CLOUDS = [("a", [NamedBox("Car", WORKED)])]


def written(kind, clouds=CLOUDS, classes=("Van", "Car")):
    return dict(BOX_FORMATS[kind].write(clouds, classes))


def read(folder, members, stated=None):
    return read_boxes(write_zip(folder / "labels.zip", members), "labels.zip", stated)


def triples(entry, *keys):
    return [value for key in keys for value in entry[key].values()]


def tracklet(sizes, z, pose=""):
    place = f"<tx>10</tx><ty>2</ty><tz>{z}</tz><rz>0.3</rz>{pose}"
    track = f"<objectType>Car</objectType>{sizes}<first_frame>7</first_frame><poses><item>{place}</item></poses>"
    return {"t.xml": f"<boost_serialization><tracklets><item>{track}</item></tracklets></boost_serialization>"}


def test_the_worked_box_is_written_as_each_format_defines_it():
    approx = lambda values: pytest.approx(values, abs=1e-4)  # noqa: E731
    assert written("openpcdet")["labels/a.txt"] == "10 2 -0.9 4 1.8 1.6 0.3 Car\n"
    label, *cells = written("kitti")["training/label_2/a.txt"].split()
    assert (label, list(map(float, cells[:3] + cells[7:]))) == (
        "Car",
        approx([0, 0, -1.6734, 1.6, 1.8, 4, -2, 1.7, 10, -1.8708]),
    )
    [entry] = json.loads(written("sustechpoints")["label/a.json"])
    assert triples(entry["psr"], "position", "scale", "rotation") == [10, 2, -0.9, 4, 1.8, 1.6, 0, 0, 0.3]
    [entry] = json.loads(written("labelcloud")["labels/a.json"])["objects"]
    assert triples(entry, "centroid", "dimensions", "rotations") == approx([10, 2, -0.9, 4, 1.8, 1.6, 0, 0, 17.1887])
    for kind, rest in (("supervisely", [1.8, 4, 1.6, 0, 0, -1.2708]), ("cvat_supervisely", [4, 1.8, 1.6, 0, 0, 0.3])):
        [entry] = json.loads(written(kind)["ds0/ann/a.pcd.json"])["figures"]
        assert triples(entry["geometry"], "position", "dimensions", "rotation") == approx([10, 2, -0.9, *rest])
    [entry] = json.loads(written("cvat_datumaro")["annotations/default.json"])["items"][0]["annotations"]
    assert [entry[key] for key in ("position", "rotation", "scale")] == [[10, 2, -0.9], [0, 0, 0.3], [4, 1.8, 1.6]]
    root = ET.fromstring(written("cvat_kitti_raw")["tracklet_labels.xml"])
    assert [float(root.findtext(f".//{tag}")) for tag in ("h", "w", "l", "tx", "ty", "tz", "rz")] == [
        1.8,
        4,
        1.6,
        10,
        2,
        -0.9,
        0.3,
    ]


@pytest.mark.parametrize(
    "members",
    [
        *map(written, WRITTEN),
        tracklet("<h>1.6</h><w>1.8</w><l>4</l>", -1.7),
        tracklet("<w>4</w><h>1.8</h><l>1.6</l>", -0.9),
        tracklet("<h>4</h><w>1.8</w><l>1.6</l>", -0.9, "<amt_border_l/><amt_occlusion_kf/>"),
    ],
)
def test_the_worked_box_is_read_without_being_told_the_format(tmp_path, members):
    [[found]] = read(tmp_path, members).values()
    assert (found.label, found.box) == ("Car", pytest.approx(WORKED))


box = st.tuples(*[st.floats(-6e6, 6e6)] * 3, *[st.floats(0.02, 100)] * 3, st.floats(-3.14, 3.14))
name = st.text("aé7<&\"' ", min_size=1, max_size=5).map(lambda text: f"n{text}".strip())


@pytest.mark.parametrize("kind", WRITTEN)
@settings(max_examples=20)
@given(name, name, st.lists(box, min_size=1, max_size=3))
def test_boxes_and_empty_clouds_survive_a_round_trip(tmp_path_factory, kind, cloud, label, boxes):
    clouds = [(cloud, [NamedBox(label, list(each)) for each in boxes]), ("empty", [])]
    path = tmp_path_factory.mktemp("labels") / "labels.zip"
    path.write_bytes(b"".join(zip_stream(BOX_FORMATS[kind].write(clouds, ["other", label]))))
    found = match_boxes(
        read_boxes(path, path.name, kind), Names("cloud", [cloud, "empty"]), Names("class", ["other", label])
    )
    np.testing.assert_allclose(found[0].boxes, boxes, atol=1e-6, rtol=0)
    assert (found[0].classes.tolist(), len(found[1])) == ([1] * len(boxes), 0)


@pytest.mark.parametrize("kind", ["cvat_images", "label_studio"])
@settings(max_examples=20)
@given(name, st.dictionaries(st.integers(0, 10**7), st.sampled_from([0, 1]), min_size=1), name)
def test_classes_survive_a_round_trip(tmp_path_factory, kind, drive, frames, label):
    classes = ["other", label]
    named = [NamedClass(classes[index], drive, frame, image_name(drive, frame)) for frame, index in frames.items()]
    write = CLASS_FORMATS[kind].write
    members = dict(write(named, classes)) if write else {"labels.json": "".join(label_studio_text(named))}
    path = write_zip(tmp_path_factory.mktemp("labels") / "labels.zip", members)
    finder = FrameFinder(Names("drive", [drive], former={image_name(drive, 0).rpartition("_")[0]: 0}))
    assert match_classes(read_classes(path, path.name), finder, Names("class", classes)) == {0: frames}


def test_images_are_found_by_the_names_that_tools_give_them():
    finder = FrameFinder(Names("drive", ["stills", "clip"]), {0: {"cats/a b.jpg": 4, "cats/x.jpg": 5, "dogs/x.jpg": 6}})
    names = ["a b.png", "/data/upload/3/0a1b2c3d-a%20b.jpg", "/data/local-files/?d=set/dogs/x.jpg", "clip_000012.png"]
    assert [finder.find(NamedClass("", image=each)) for each in names] == [(0, 4), (0, 4), (0, 6), (1, 12)]
    assert finder.find(NamedClass("", "clip", image="frame_000003")) == (1, 3)
    with pytest.raises(InvalidInput, match="2 frames came from an image called 'x'"):
        finder.find(NamedClass("", image="x.jpg"))


def labelcloud(angle):
    return {"a.json": written("labelcloud")["labels/a.json"].replace("17.1887339", angle)}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"label_2/a.txt": written("kitti")["training/label_2/a.txt"]}, "calib/a.txt is not beside"),
        (labelcloud("0.3"), "degrees or radians"),
        (written("kitti") | written("sustechpoints"), "mixes kitti and sustechpoints"),
        (written("sustechpoints") | {"label/b.json": "[{"}, "label/b.json is not a valid SUSTechPOINTS"),
        ({"label/a.json": written("sustechpoints")["label/a.json"].replace("1.8", "NaN")}, "not finite"),
        ({"a.json": '[{"psr": ' + "[" * 100_000}, "not a valid SUSTechPOINTS"),
        (
            {"a.json": written("supervisely")["ds0/ann/a.pcd.json"].replace("cuboid_3d", "point_cloud")},
            "is a point_cloud",
        ),
        (written("openpcdet") | {"PREDICTIONS.txt": ""}, "a model's predictions"),
        (written("openpcdet") | {"old/labels/a.txt": ""}, "second file for the cloud 'a'"),
        ({"notes.txt": "hello", "../labels/a.txt": "10 2 -0.9 4 1.8 1.6 0.3 Car"}, "in no format"),
    ],
)
def test_what_is_damaged_or_ambiguous_is_refused_with_the_cause(tmp_path, members, message):
    with pytest.raises(InvalidInput, match=message):
        read(tmp_path, members)


def test_labelclouds_angles_can_be_stated(tmp_path):
    assert read(tmp_path, labelcloud("0.3"), "labelcloud_radians")["a"][0].box == pytest.approx(WORKED)


def test_geojson_is_in_degrees_where_the_system_is_known_and_keeps_the_clouds_own_numbers():
    feet = Units("foot", *[0.3048] * 4, crs=pyproj.CRS(32632).to_wkt())
    boxes = [NamedBox("tree", [500_000 / 0.3048, 0, 5, 4, 2, 10, 0])]
    placed, plain = json.loads("".join(geojson_text([("a", boxes, feet), ("b", [], feet), ("c", boxes, Units())])))[
        "features"
    ]
    np.testing.assert_allclose(np.mean(placed["geometry"]["coordinates"][0][:4], axis=0), [9, 0], atol=1e-8)
    np.testing.assert_allclose(np.ptp(plain["geometry"]["coordinates"][0], axis=0), [4, 2])
    assert placed["properties"]["x"] == 500_000 / 0.3048


@pytest.mark.slow
def test_the_real_datumaro_reads_our_exports_and_we_read_its(tmp_path):
    python, kinds = required(ROOT / ".venv-reference/datumaro/bin/python"), {}
    for kind, theirs in (
        ("cvat_datumaro", "datumaro"),
        ("cvat_kitti_raw", "kitti_raw"),
        ("cvat_supervisely", "sly_pointcloud"),
    ):
        members = written(kind) | {BOX_FORMATS[kind].cloud_path.format("a"): pcd_bytes(np.zeros((1, 4)))}
        ZipFile(write_zip(tmp_path / f"{kind}.zip", members)).extractall(tmp_path / theirs)
    [(path, text)] = CLASS_FORMATS["cvat_images"].write([NamedClass("Car", image="a.png")], ["Van", "Car"])
    ZipFile(write_zip(tmp_path / "tags.zip", {path: text, "images/a.png": encoded(picture("dots"))})).extractall(
        tmp_path / "cvat"
    )
    run = subprocess.run(
        [python, ROOT / "tests/reference/read_with_datumaro.py", tmp_path], capture_output=True, text=True
    )
    assert not run.returncode, run.stderr
    kinds = json.loads(run.stdout)
    assert kinds.pop("cvat") == ["a", "Car"]
    # Its Kitti Raw reader takes the sizes in another order than CVAT's copy of it does.
    assert kinds.pop("kitti_raw") == ["a", "Car", [10, 2, -0.9], [1.8, 4, 1.6], [0, 0, 0.3]]
    assert list(kinds.values()) == [["a", "Car", [10, 2, -0.9], [4, 1.8, 1.6], [0, 0, 0.3]]] * 2
    for theirs in ("datumaro", "kitti_raw", "sly_pointcloud"):
        [[found]] = read_boxes(tmp_path / f"from-{theirs}.zip", "labels.zip").values()
        assert found.box == pytest.approx(WORKED), theirs
