import numpy as np
import pye57
import pytest
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from nextlabel.errors import InvalidInput
from nextlabel.formats.clouds import open_cloud
from nextlabel.formats.gathering import source_files, source_names

POINTS = np.array([[1.5, -2.25, 3, 10], [40.125, 5, -6.5, 0], [7, 8.75, 9, 255]])
FIELDS = ("x", "y", "z", "intensity")
ROWS = "1.5 -2.25 3 10\n40.125 5 -6.5 0\n7 8.75 9 255\n"
CSV = "x,y,z,intensity\n" + ROWS.replace(" ", ",")


def read(path, **options):
    return np.concatenate(list(open_cloud(path, **options).chunks()))


def write_ply(path, **options):
    PlyData([PlyElement.describe(np.rec.fromarrays(POINTS.T, names=FIELDS), "vertex")], **options).write(path)


def write_e57(path):
    """As seen by a scanner that stood at (1, 2, 3), turned a quarter to the left."""
    x, y, z = (POINTS[:, :3] - [1, 2, 3]).T
    scan = {"cartesianX": y, "cartesianY": -x, "cartesianZ": z, "intensity": POINTS[:, 3]}
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(scan, rotation=np.array([0.5**0.5, 0, 0, 0.5**0.5]), translation=np.array([1.0, 2, 3]))


WRITERS = {
    **{
        f"{encoding.value}.pcd": lambda path, encoding=encoding: PointCloud.from_xyzi_points(POINTS).save(
            path, encoding
        )
        for encoding in (Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED)
    },
    "text.ply": lambda path: write_ply(path, text=True),
    "big.ply": lambda path: write_ply(path, byte_order=">"),
    "posed.e57": write_e57,
    "kitti.bin": lambda path: POINTS.astype("<f4").tofile(path),
    "renamed nuscenes.BIN": lambda path: np.column_stack([POINTS, [0, 1, 31]]).astype("<f4").tofile(path),
    "table.npy": lambda path: np.save(path, np.asfortranarray(POINTS)),
    "fields.npy": lambda path: np.save(path, np.rec.fromarrays(POINTS.T[::-1], names=FIELDS[::-1])),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_gives_what_was_written_and_is_refused_by_name_when_cut_short(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    np.testing.assert_allclose(read(path), POINTS, atol=1e-5)
    path.write_bytes(path.read_bytes()[:-22])
    with pytest.raises(InvalidInput, match=f"{name} is truncated"):
        read(path)


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace(".", ","),
        ROWS.replace(".", ","),
        ROWS.replace(" ", ", "),
        "//" + CSV.upper().replace(",", "\t"),
        "Survey 12 03 2026\n\n" + CSV.replace("\n7", "\n,,,\n\n7"),
        CSV.replace("\n", ",\n"),
        'Id,Intensity,"Z (m)",Northing,Easting,note\na,10,3,-2.25,1.5,"x, y"\nb,,-6.5,5,40.125,\nc,255,9,8.75,7,z\n',
        "# a comment\n" + ROWS + "nan nan nan 0\n",
    ],
)
def test_text_as_people_save_it_reads_like_the_clean_file(tmp_path, text):
    (path := tmp_path / "cloud.txt").write_bytes(text.encode())
    np.testing.assert_array_equal(read(path), POINTS)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", CSV.replace("8.75", "n/a"), "line 4: .*'n/a'"),
        ("a.csv", CSV.replace("8.75", "8,75"), "line 4: it has 5 values, not 4"),
        ("a.csv", CSV.replace("8.75", '"8,750"'), "one decimal mark"),
        ("a.csv", CSV.replace("1.5", "#DIV/0!"), "line 2: '#DIV/0!'"),
        ("a.xyz", "1.5 n/a 3\n4 5 6\n", "line 1: "),
        ("a.csv", CSV.replace("z", "depth"), "no column called z"),
        ("a.xyz", "1 5 5 5\n2 6 6 6\n3 7 7 7\n", "point's name"),
        ("a.xyz", "hello\n", "three numbers"),
        ("a.pts", "5\n" + ROWS, "holds 3 of 5 points"),
        ("a.xyz", "-83.4276 39.0126 170\n-83.4271 39.0121 190\n", "look like degrees"),
        ("a.obj", ROWS, "not a kind of cloud"),
    ],
)
def test_bad_text_is_refused_with_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InvalidInput, match=message):
        read(tmp_path / name)


def test_units_come_from_the_header_or_the_sender_and_separately_for_height(tmp_path):
    (path := tmp_path / "a.csv").write_text("X (ft),Y (ft),Z (m)\n10,20,30\n")
    np.testing.assert_allclose(read(path)[0, :3], [3.048, 6.096, 30])
    np.testing.assert_allclose(read(path, unit="metre", z_unit="foot")[0, :3], [10, 20, 9.144])
    path.write_text("lat,lon,alt\n60,10,5\n60.001,10.001,6\n")
    np.testing.assert_allclose(np.diff(read(path)[:, :3], axis=0), [[55.80, 111.41, 1]], atol=0.01)


def test_among_many_files_labels_are_passed_over_and_like_names_are_told_apart():
    paths = ["a/velodyne/0.bin", "b/velodyne/0.bin", "b/velodyne/1.bin", "a/label/0.txt", "__MACOSX/a/._0.bin"]
    assert source_names(source_files(paths, [".bin", ".txt"])) == ["a-0", "b-0", "1"]
    assert source_files(["0.txt", "scans.csv"], [".csv", ".txt"]) == ["0.txt"]
