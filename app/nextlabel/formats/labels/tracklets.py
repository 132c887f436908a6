"""`tracklet_labels.xml`. Three writers use the same tags for different things, and differ in their order.

KITTI's own: h, w and l are what they say, and tz is the bottom.
CVAT's: w comes first; w, h and l lie along x, y and z, and tz is the centre.
Datumaro's since 2024: h, w and l lie along x, y and z; amt_occlusion_kf comes after the borders.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from nextlabel.formats.archives import Member
from nextlabel.formats.labels.named import (
    Boxes,
    Clouds,
    Format,
    LabelFile,
    NamedBox,
    SeenByCamera,
    add_cloud,
    numbers,
    wrapped,
)

_KITTI, _CVAT, _DATUMARO = "lwh", "whl", "hwl"  # the tags of length, width and height
_HEAD = '<?xml version="1.0" encoding="UTF-8" standalone="yes" ?>\n<!DOCTYPE boost_serialization>\n'
_STATE = {"state": 2, "occlusion": 0, "occlusion_kf": 0, "truncation": 0} | dict.fromkeys(
    ("amt_occlusion", "amt_border_l", "amt_border_r", "amt_occlusion_kf", "amt_border_kf"), -1
)


def _text(element: Element, tag: str) -> str:
    if (text := element.findtext(tag)) is None:
        raise KeyError(tag)
    return text.strip()


def _writer(track: Element) -> str:
    order, pose = [child.tag for child in track], [child.tag for child in track.findall("poses/item[1]/*")]
    if order.index("w") < order.index("h"):
        return _CVAT
    both = "amt_border_l" in pose and "amt_occlusion_kf" in pose
    return _DATUMARO if both and pose.index("amt_border_l") < pose.index("amt_occlusion_kf") else _KITTI


def _by_frame(file: LabelFile, tracks: list[Element], sizes: str | None) -> dict[int, list[NamedBox]]:
    frames: dict[int, list[NamedBox]] = {}
    for number, track in enumerate(tracks, start=1):
        tags, label = sizes or _writer(track), _text(track, "objectType")
        length, width, height = numbers(_text(track, tag) for tag in tags)
        for frame, pose in enumerate(track.findall("poses/item"), start=int(_text(track, "first_frame"))):
            x, y, z, yaw = numbers(_text(pose, tag) for tag in ("tx", "ty", "tz", "rz"))
            box = [x, y, z + height / 2 * (tags == _KITTI), length, width, height, wrapped(yaw)]
            # CVAT fills the gaps of a track with poses that are out of the image.
            if tags == _KITTI or pose.findtext("truncation") != "2":
                frames.setdefault(frame, []).append(NamedBox(label, box, where=f"{file.name}, track {number}"))
    return frames


def _read(files: Sequence[LabelFile], sizes: str | None = None) -> Boxes:
    found: Boxes = {}
    for file in files:
        with file.reading("KITTI tracklet"):
            tracks = file.xml().findall("tracklets/item")
            frames, listed = _by_frame(file, tracks, sizes), file.beside("frame_list.txt")
            found = SeenByCamera(found) if tracks and (sizes or _writer(tracks[0])) == _KITTI else found
            lines = [line.strip().split(maxsplit=1) for line in listed.text().splitlines()] if listed else []
            names = {int(line[0]): PurePosixPath(line[1]).name for line in lines if line}
            for frame in sorted({*frames, *names}):
                add_cloud(found, names.get(frame, f"{frame:010}"), frames.get(frame, []), file)
    return found


def _add(parent: Element, tag: str, class_id: int | None, version: int, **children: object) -> Element:
    """Boost describes each class where it first appears."""
    marks = {"class_id": str(class_id), "tracking_level": "0", "version": str(version)}
    element = SubElement(parent, tag, {} if class_id is None else marks)
    for name, value in children.items():
        SubElement(element, name).text = str(value)
    return element


def _write(clouds: Clouds, classes: Sequence[str]) -> Iterator[Member]:
    named = list(clouds)
    boxes = [(frame, each) for frame, (_, its_boxes) in enumerate(named) for each in its_boxes]
    root = Element("boost_serialization", signature="serialization::archive", version="9")
    tracks = _add(root, "tracklets", 0, 0, count=len(boxes), item_version=1)
    for number, (frame, each) in enumerate(boxes):
        (x, y, z), ids = each.box[:3], (None, None, None) if number else (1, 2, 3)
        sizes = dict(zip(_CVAT, each.sizes, strict=True))
        track = _add(tracks, "item", ids[0], 1, objectType=each.label, **sizes, first_frame=frame)
        poses = _add(track, "poses", ids[1], 0, count=1, item_version=2)
        _add(poses, "item", ids[2], 2, tx=x, ty=y, tz=z, rx=0, ry=0, rz=each.box[6], **_STATE)
        SubElement(track, "finished").text = "1"
    indent(root)
    yield "tracklet_labels.xml", _HEAD + tostring(root, "unicode")
    yield "frame_list.txt", "".join(f"{frame} {name}\n" for frame, (name, _) in enumerate(named))


EITHER = Format(".xml", lambda text: "<tracklets" in text, _read)
KITTI = replace(EITHER, read=partial(_read, sizes=_KITTI))
CVAT = replace(EITHER, read=partial(_read, sizes=_CVAT), write=_write, cloud_path="velodyne_points/data/{}.pcd")
