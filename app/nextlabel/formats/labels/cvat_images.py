"""Image tags in CVAT for images 1.1."""

from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from nextlabel.formats.archives import Member
from nextlabel.formats.labels.named import Format, LabelFile, NamedClass


def _read(files: Sequence[LabelFile]) -> list[NamedClass]:
    found = []
    for file in files:
        with file.reading("CVAT for images"):
            root = file.xml()
            video = root.findtext("meta/task/source") or None
            if shape := next(
                (each.tag for each in (*root.iterfind("image/*"), *root.iterfind("track")) if each.tag != "tag"), None
            ):
                raise ValueError(f"it holds a {shape}, and only tags can be imported")
            for image in root.iterfind("image"):
                name = image.attrib["name"]
                where = f"{file.name}, image {name}"
                found += [NamedClass(tag.attrib["label"], video, image=name, where=where) for tag in image]
    return found


def _write(labels: Iterable[NamedClass], classes: Sequence[str]) -> Iterator[Member]:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    task = SubElement(SubElement(root, "meta"), "task")
    SubElement(task, "mode").text = "annotation"
    listed = SubElement(task, "labels")
    for name in classes:
        SubElement(SubElement(listed, "label"), "name").text = name
    for number, each in enumerate(labels):
        image = SubElement(root, "image", id=str(number), name=each.image)
        if each.label:
            SubElement(image, "tag", label=each.label, source="manual" if each.score is None else "auto")
    indent(root)
    yield "annotations.xml", tostring(root, "unicode", xml_declaration=True)


FORMAT = Format(".xml", lambda text: "<annotations" in text, _read, _write)
