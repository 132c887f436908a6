"""OpenPCDet's custom data set: our own box and then the class, one text file a cloud."""

import re
from collections.abc import Iterator, Sequence

from nextlabel.formats.archives import Member
from nextlabel.formats.labels.named import Clouds, Format, LabelFile, NamedBox, file_per_cloud, numbers

_LINE = re.compile(r"\s*([-+.\deE]+[ \t]+){7}[^\W\d]")


def _boxes(file: LabelFile) -> Iterator[NamedBox]:
    for number, line in enumerate(file.text().splitlines(), start=1):
        if (cells := line.strip().split(maxsplit=7)) and not line.startswith("#"):
            if len(cells) < 8:
                raise ValueError(f"line {number} has {len(cells)} values, not 8")
            yield NamedBox(cells[7], numbers(cells[:7]), where=f"{file.name}, line {number}")


def _write(clouds: Clouds, classes: Sequence[str]) -> Iterator[Member]:
    names = []
    for name, boxes in clouds:
        rows = ([*each.box[:3], *each.sizes, each.box[6], "_".join(each.label.split())] for each in boxes)
        yield f"labels/{name}.txt", "".join(" ".join(map(str, row)) + "\n" for row in rows)
        names.append(name)
    yield "ImageSets/train.txt", "".join(f"{name}\n" for name in names)
    yield "ImageSets/val.txt", ""


FORMAT = Format(".txt", _LINE.match, file_per_cloud("OpenPCDet", _boxes), _write, "points/{}.npy")
