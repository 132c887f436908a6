"""PLY. Only its vertices are used."""

from collections.abc import Iterator
from itertools import islice

from plyfile import PlyData, PlyListProperty

from nextlabel.formats.clouds.base import CloudFile, record_chunks, text_chunks
from nextlabel.geometry.arrays import Floats


class PlyFile(CloudFile):
    kind = "PLY"

    def _open(self) -> None:
        with self.path.open("rb") as file:
            header = PlyData._parse_header(file)
        if "vertex" not in header:
            raise ValueError("it has no vertices")
        if sum(element.count for element in header) > self.path.stat().st_size:
            raise ValueError("its header promises more than it holds")
        self.count = header["vertex"].count

    def _read(self) -> Iterator[Floats]:
        # plyfile's own `read` goes on through the faces, one at a time.
        with self.path.open("rb") as file:
            header = PlyData._parse_header(file)
            for element in header:
                is_plain = not any(isinstance(each, PlyListProperty) for each in element.properties)
                if element.name == "vertex" and header.text and is_plain:  # NumPy is ten times as quick
                    yield from text_chunks(islice(filter(bytes.strip, file), element.count), element.dtype())
                    return
                element._read(file, header.text, header.byte_order, "r")
                if element.name == "vertex":
                    yield from record_chunks(element.data)
                    return
