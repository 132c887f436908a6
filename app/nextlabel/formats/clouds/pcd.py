"""PCD. pypcd4 refuses old versions and padding fields, both common, so the header is read here."""

import struct
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

import lzf
import numpy as np
from numpy.typing import NDArray

from nextlabel.formats.clouds.base import POINTS_PER_CHUNK, CloudFile, record_chunks, text_chunks
from nextlabel.geometry.arrays import Floats

_HEADER_LINES = 200
_MAX_EXPANSION = 100  # LZF cannot reach it


class PcdFile(CloudFile):
    kind = "PCD"

    def _open(self) -> None:
        header: dict[str, list[str]] = {}
        with self.path.open("rb") as file:
            for line in islice(iter(lambda: file.readline(10_000), b""), _HEADER_LINES):
                key, *values = line.decode("utf-8-sig", "replace").lower().split() or ["#"]
                header[key] = values
                if key == "data":
                    break
            self._start = file.tell()
        if missing := [key for key in ("fields", "size", "type", "data") if not header.get(key)]:
            raise ValueError(f"its header has no {missing[0].upper()}")
        self._encoding, names = header["data"][0], header["fields"]
        counts = [int(count) for count in header.get("count", ["1"] * len(names))]
        fields = zip(names, header["type"], header["size"], counts, strict=True)
        self._fields: list[Any] = [
            (name if names.index(name) == index else f"{name}#{index}", f"<{kind}{size}", (count,) * (count != 1))
            for index, (name, kind, size, count) in enumerate(fields)
        ]
        sides = header.get("points") or [*header["width"], *header.get("height", [])]
        self.count = int(np.prod([int(side) for side in sides]))

    def _read(self) -> Iterator[Floats]:
        count, record = self.count or 0, np.dtype(self._fields)
        with self.path.open("rb") as file:
            file.seek(self._start)
            if self._encoding == "ascii":
                as_text = np.dtype([(name, float, shape) for name, _, shape in self._fields if name[0] != "_"])
                yield from text_chunks(filter(bytes.strip, file), as_text)
            elif self._encoding == "binary":
                for start in range(0, count, POINTS_PER_CHUNK):
                    yield from record_chunks(np.fromfile(file, record, min(count - start, POINTS_PER_CHUNK)))
            elif self._encoding != "binary_compressed":
                raise ValueError(f"its DATA is '{self._encoding}'")
            elif count:
                yield from record_chunks(self._decompress(file, count))

    def _decompress(self, file: BinaryIO, count: int) -> NDArray[Any]:
        """It is stored one field after another, without the padding."""
        packed, size = struct.unpack("<II", file.read(8))
        record = np.dtype([field for field in self._fields if field[0].partition("#")[0] != "_"])
        if size != count * record.itemsize or size > _MAX_EXPANSION * self.path.stat().st_size:
            raise ValueError("its data and its header differ in size")
        content, records, start = lzf.decompress(file.read(packed), size), np.empty(count, record), 0
        for name in record.names or ():
            records[name] = np.frombuffer(content, record[name], count, start)
            start += count * record[name].itemsize
        return records
