import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypcd4 import PointCloud

from nextlabel.errors import InvalidInput
from nextlabel.formats.clouds import open_cloud
from nextlabel.formats.point_files import pcd_bytes
from nextlabel.formats.scans_csv import read_scans
from nextlabel.formats.tiled_cloud import write_tiled_cloud
from nextlabel.geometry.tiling import Tiling
from nextlabel.simulation.synthetic import write_las

UTM = np.array([607_700.0, 5_503_300.0, 1200.0, 0.0])


def random_points(seed, count=1500, corner=UTM):
    points = np.random.default_rng(seed).uniform(0, 40, (count, 4)) + corner
    points[:, 3] = np.arange(count)  # so that a point can be recognised
    return points


@given(st.integers(0, 99), st.sampled_from([0, 1, 3.2, 8]), st.integers(1, 5), st.booleans(), st.sampled_from([0, 3.2]))
def test_a_tile_holds_exactly_its_points_to_a_fraction_of_a_millimetre(
    tmp_path_factory, seed, overlap, chunks, near_zero, margin
):
    points = random_points(seed, 400, -20.0 if near_zero else UTM)
    cloud = write_tiled_cloud(np.array_split(points, chunks), Tiling(12.8, overlap), tmp_path_factory.mktemp("c"), "c")
    seen = set()
    for origin, local in zip(cloud.origins, cloud.read(range(len(cloud)), margin), strict=True):
        expected = points[np.abs(points[:, :2] - origin[:2]).max(axis=1) <= 6.4 + margin]
        local = local[np.argsort(local[:, 3])]
        np.testing.assert_allclose(local + np.append(origin, 0), expected, atol=1e-4, rtol=0)
        seen.update(local[:, 3])
    assert len(seen) == len(points)


def test_origins_follow_a_slope_under_a_canopy_and_over_stray_returns(tmp_path):
    points = random_points(0, 20_000)
    rng = np.random.default_rng(1)
    points[:, 2] = (
        1200 + 0.3 * (points[:, 0] - UTM[0]) + np.where(rng.random(20_000) < 0.8, rng.uniform(0, 25, 20_000), 0)
    )
    points[:5, 2] -= 60
    cloud = write_tiled_cloud([points], Tiling(), tmp_path, "slope")
    np.testing.assert_allclose(cloud.origins[:, 2], 1200 + 0.3 * (cloud.origins[:, 0] - UTM[0]), atol=0.7)
    np.testing.assert_allclose(cloud.slopes[:, 0], 0.3, atol=0.05)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_reading_in_chunks_gives_what_was_written(tmp_path, suffix, monkeypatch):
    points = random_points(0)
    write_las(tmp_path / f"a{suffix}", points)
    monkeypatch.setattr("nextlabel.formats.clouds.las.POINTS_PER_CHUNK", 400)
    chunks = list(open_cloud(tmp_path / f"a{suffix}").chunks())
    assert [len(chunk) for chunk in chunks] == [400, 400, 400, 300]
    np.testing.assert_allclose(np.concatenate(chunks), points, atol=5.1e-4, rtol=0)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("kept", [1, 100, 228, 227 + 20 * 100, 5001, -30])
def test_a_truncated_file_is_refused_by_name(tmp_path, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    write_las(path, random_points(0))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InvalidInput, match=f"cut{suffix} is truncated"):
        list(open_cloud(path).chunks())


def test_a_header_past_the_point_limit_is_refused_unread(tmp_path):
    write_las(tmp_path / "huge.las", random_points(0))
    content = bytearray((tmp_path / "huge.las").read_bytes())
    content[107:111] = (3 * 10**9).to_bytes(4, "little")
    (tmp_path / "huge.las").write_bytes(content)
    with pytest.raises(InvalidInput, match="limit is 2,000,000,000"):
        open_cloud(tmp_path / "huge.las")


def test_pcd_output_reads_back_with_another_library():
    points = random_points(0, 50, 0.0).astype(np.float32)
    read = PointCloud.from_fileobj(io.BytesIO(pcd_bytes(points)))
    np.testing.assert_array_equal(read.numpy(("x", "y", "z", "intensity")), points)


def test_a_dense_cell_is_sampled_without_thinning_its_sparse_neighbour(tmp_path):
    rng = np.random.default_rng(0)
    points = np.vstack([rng.uniform(0, 9, (50_000, 4)), rng.uniform([10, 0, 0, 0], [11, 1, 1, 1], (30, 4))])
    [seen] = write_tiled_cloud(np.array_split(points, 5), Tiling(), tmp_path, "dense").read([0], per_cell=1000)
    assert (seen[:, 0] > 4.8).sum() == 30
    assert (seen[:, 0] < 4.8).sum() == pytest.approx(1000, abs=5)


def test_a_sequence_is_one_however_its_name_was_typed(tmp_path):
    (tmp_path / "scans.csv").write_text(
        "cloud,sequence\na,Caf\u00e9 run\nb,cafe\u0301 RUN\nc,other\n", encoding="utf-8"
    )
    scans = read_scans(tmp_path / "scans.csv", ["a", "b", "c"], [])
    assert [scan.sequence for scan in scans.values()] == ["Caf\u00e9 run", "Caf\u00e9 run", "other"]
