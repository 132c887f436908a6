import json
import zipfile

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.formats.drive import DriveIndex, open_footage
from nextlabel.formats.footage import Shot, sampled
from nextlabel.formats.labels import read_classes
from nextlabel.formats.labels.matching import FrameFinder, match_classes
from nextlabel.formats.names import Names
from tests.footage import decoded, encoded, picture, pictures, write_video, write_zip

PNG = encoded(picture("bars"))


def read(path, rate=0):
    footage = open_footage(path)
    return footage, DriveIndex.read(footage, rate)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts", ".h264"])
def test_any_frame_of_a_video_comes_back_exactly_whether_sought_or_read_in_order(tmp_path, suffix):
    path = write_video(tmp_path / f"drive{suffix}", pictures(30))
    footage, index = read(path)
    assert index.numbers == list(range(30))
    np.testing.assert_array_equal([next(index.pictures(footage, [ordinal])) for ordinal in range(30)], decoded(path))
    np.testing.assert_array_equal(list(index.pictures(footage)), decoded(path))


def test_sampling_follows_real_time_when_the_frame_rate_varies(tmp_path):
    path = write_video(tmp_path / "drive.mkv", pictures(8), [0, 100, 450, 520, 600, 2100, 2200, 2500])
    footage, index = read(path, rate=2)
    assert (index.numbers, index.times, index.length) == ([0, 3, 5, 7], [0, 0.52, 2.1, 2.5], 8)
    np.testing.assert_array_equal(list(index.pictures(footage)), np.array(decoded(path))[index.numbers])


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".ts"])
def test_frames_that_are_stored_out_of_order_keep_their_times_across_a_gap(tmp_path, suffix):
    milliseconds = [*range(0, 500, 100), *range(900, 2500, 100)]
    _, index = read(write_video(tmp_path / f"drive{suffix}", pictures(21), milliseconds))
    np.testing.assert_allclose(index.times, np.array(milliseconds) / 1000)


@pytest.mark.parametrize("times", [[0, 0.5, 0.5, 0.5, 0.5, 0.5], [10, 10.5, 0, 0.5, 1, 1.5]])
def test_a_stuck_or_rewound_clock_does_not_upset_sampling(times):
    shots = [Shot(number, time, None, None) for number, time in enumerate(times)]
    assert [shot.number for shot in sampled(shots, 1)] == [0, 2, 4]


@pytest.mark.parametrize("options", [{}, {"movflags": "faststart"}])
def test_a_truncated_video_is_refused_by_name(tmp_path, options):
    path = write_video(tmp_path / "cut.mp4", pictures(60), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InvalidInput, match=r"cut\.mp4 is truncated"):
        read(path)


def test_damage_inside_a_video_costs_only_the_frames_that_it_hits(tmp_path):
    path = write_video(tmp_path / "hurt.mp4", pictures(60))
    whole, content = np.array(decoded(path)), bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) // 3 + 1500] = bytes(1500)
    path.write_bytes(content)
    footage, index = read(path)
    assert 40 < len(index) < 60
    assert "hurt.mp4" in footage.notes[0]
    assert index.numbers == [round(10 * time) for time in index.times]  # labels still find their frames
    # Until the next key frame, how FFmpeg's threads patch the picture varies from run to run.
    lost, numbers = np.setdiff1d(np.arange(60), index.numbers), np.array(index.numbers)
    intact = (numbers < lost[0] - 4) | (numbers >= lost[-1] + 12)
    sought = [next(index.pictures(footage, [ordinal])) for ordinal in range(len(index))]
    for found in (sought, list(index.pictures(footage))):
        np.testing.assert_array_equal(np.array(found)[intact], whole[numbers[intact]])


def test_a_playlist_dressed_as_a_video_cannot_read_other_files(tmp_path):
    write_video(tmp_path / "private.mp4", pictures(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(InvalidInput, match="not a video"):
        read(tmp_path / "list.mp4")


def test_a_zip_plays_in_natural_order_and_keeps_its_numbering_past_a_broken_image(tmp_path):
    members = {"a/f10.png": PNG, "a/F2.png": PNG[:60], "a/f1.png": PNG, "__MACOSX/a/._f1.png": b"x", "notes.txt": b"x"}
    footage, index = read(write_zip(tmp_path / "drive.zip", members))
    assert (index.numbers, index.addresses) == ([0, 2], ["a/f1.png", "a/f10.png"])
    assert "a/F2.png is damaged" in footage.notes[0]
    assert "assumed" in footage.notes[1]


@pytest.mark.parametrize(
    "names",
    [["1700000000.25", "1700000000.5", "1700000002"], ["cam_1700000000250", "cam_1700000000500", "cam_1700000002000"]],
)
def test_unix_times_in_names_are_time_stamps(tmp_path, names):
    assert read(write_zip(tmp_path / "d.zip", {f"{name}.png": PNG for name in names}))[1].times == [0, 0.25, 1.75]


def test_exif_gives_times_and_orientation_and_backward_stamps_are_reported(tmp_path):
    def photo(second, fraction):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        exif.get_ifd(ExifTags.IFD.Exif).update(
            {ExifTags.Base.DateTimeOriginal: f"2024:01:02 03:04:{second}", ExifTags.Base.SubsecTimeOriginal: fraction}
        )
        return encoded(picture("bars"), "JPEG", exif=exif)

    footage, index = read(
        write_zip(tmp_path / "d.zip", {"1.jpg": photo(10, "5"), "2.jpg": photo(12, "75"), "3.jpg": photo(11, "0")})
    )
    assert index.times == [0, 2.25, 0.5]
    assert next(index.pictures(footage, [1])).size == (48, 64)
    assert "d.zip: 1 time stamps repeat or run backward" in footage.notes[0]


@pytest.mark.parametrize(
    ("members", "message"),
    [({"a.txt": b"x"}, "d.zip holds no images"), ({"a.png": b"x"}, "d.zip.*a.png is not a JPEG")],
)
def test_a_zip_with_nothing_readable_is_refused(tmp_path, members, message):
    with pytest.raises(InvalidInput, match=message):
        read(write_zip(tmp_path / "d.zip", members))


def test_a_zip_that_unpacks_to_far_more_than_its_size_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "d.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("a.png", "b.png", "c.png"):
            archive.writestr(name, bytes(100 * 2**20))
    with pytest.raises(TooLarge, match="100 times its size"):
        open_footage(tmp_path / "d.zip")


def test_an_image_past_the_pixel_limit_is_refused_undecoded(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    with pytest.raises(TooLarge, match="80,000,000 pixels"):
        read(tmp_path / "huge.png")


def test_sixteen_bit_images_keep_their_contrast(tmp_path):
    (tmp_path / "deep.png").write_bytes(encoded(np.array([[0, 16384, 65535]], np.uint16)))
    footage, index = read(tmp_path / "deep.png")
    assert np.asarray(next(index.pictures(footage)))[0, :, 0].tolist() == [0, 64, 255]


def test_public_images_and_videos_give_their_size_frames_and_orientation(shared):
    answers = json.loads((shared / "formats/expected.json").read_text())
    names = [name for name in answers if name.startswith(("images/", "video/"))]
    assert len(names) > 20
    for name in names:
        expected, (footage, index) = answers[name], read(shared / "formats" / name)
        last = next(index.pictures(footage, [len(index) - 1]))
        assert (*last.size, len(index)) == (expected["width"], expected["height"], expected.get("frames", 1)), name
        if "quadrant_grey" in expected:
            quadrants = np.asarray(last.convert("L").resize((2, 2), Image.Resampling.BOX)).ravel()
            np.testing.assert_allclose(quadrants, expected["quadrant_grey"], atol=3, err_msg=name)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,-1,x", "whole number"),
        ("a,1.5,x", "whole number"),
        ('a,"1,000",x', "thousands"),
        ("a,0,y", "another label"),
    ],
)
def test_frame_labels_that_cannot_be_right_are_refused(tmp_path, row, message):
    (tmp_path / "labels.csv").write_text(f"drive,frame,label\na,0,x\n{row}\n")
    with pytest.raises(InvalidInput, match=f"line 3: .*{message}"):
        match_classes(
            read_classes(tmp_path / "labels.csv", "labels.csv"),
            FrameFinder(Names("drive", ["a"])),
            Names("class", ["x", "y"]),
        )


def test_scattered_frames_of_a_long_video_are_sought_exactly(tmp_path):
    path = write_video(tmp_path / "long.mp4", pictures(900))
    footage, wanted = open_footage(path), [3, 4, 400, 410, 899]
    index, expected = DriveIndex.read(footage, 0), decoded(path)
    for number, fetched in zip(wanted, index.pictures(footage, wanted), strict=True):
        np.testing.assert_array_equal(fetched, expected[number])


def test_a_raw_stream_is_timed_at_its_own_rate(tmp_path):
    with av.open(path := tmp_path / "drive.h264", "w") as container:
        stream = container.add_stream("libx264", 10, width=64, height=48)
        for frame in [*map(av.VideoFrame.from_ndarray, pictures(40)), None]:
            container.mux(stream.encode(frame))
    assert DriveIndex.read(open_footage(path), 0).times[-1] == pytest.approx(3.9)
