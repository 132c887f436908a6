"""Picks on the device's disk, where they wait for a connection: `<frame>.jpg`, listed in `picks.csv`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from nextlabel.edge.picker import PickedFrame
from nextlabel.formats.tables import Table, csv_text

_COLUMNS = ("frame", "time", "score", "file")


class Spool:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self._list = self.folder / "picks.csv"
        self.folder.mkdir(parents=True, exist_ok=True)
        # A power cut can leave half a line.
        whole_lines = self._list.read_bytes().rpartition(b"\n")[0] if self._list.exists() else b""
        if whole_lines:
            os.truncate(self._list, len(whole_lines) + 1)
        else:
            self.clear()

    def clear(self) -> None:
        self._list.write_text(csv_text([_COLUMNS]))

    def add(self, picks: Iterable[PickedFrame]) -> None:
        """The picture is on disk before its line, so every line has a whole picture."""
        for pick in picks:
            name = f"{pick.frame:06}.jpg"
            _write(self.folder / name, "wb", pick.jpeg)
            _write(self._list, "ab", csv_text([[pick.frame, pick.time, pick.score, name]]).encode())

    def entries(self) -> Iterator[tuple[int, float, float, Path]]:
        """Each pick's frame, time, score and file."""
        for row in Table(self._list, _COLUMNS):
            yield (row.whole_number("frame"), row.number("time"), row.number("score"), self.folder / row.text("file"))


def _write(path: Path, mode: str, content: bytes) -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
