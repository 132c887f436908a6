"""Points as text: XYZ, PTS and CSV, as programs write them and as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from nextlabel.errors import InvalidInput
from nextlabel.formats.clouds.base import INTENSITY_NAMES, CloudFile, stacked
from nextlabel.formats.tables import NUMBER
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.units import Units

_SAMPLE_LINES, _LINES_PER_CHUNK, _LONGEST_LINE = 200, 200_000, 100_000
_DEGREE_NAMES = ("lon", "long", "lng", "longitude")
_NAMES = (("x", "easting", "east", "e", *_DEGREE_NAMES), ("y", "northing", "north", "n", "lat", "latitude"))
_HEIGHT_NAMES = ("z", "elevation", "elev", "height", "altitude", "alt", "h")
_UNIT_NAMES = {"m": "metre", "mm": "millimetre", "cm": "centimetre", "ft": "foot", "ftus": "us_survey_foot"}
_IN_BRACKETS = re.compile(r"\s*[(\[]([^()\[\]]{0,30})[)\]]")
_COMMENT = re.compile(r"\s*(//|#(?![A-Z/0]+[!?]|N/A|##))")  # not a spreadsheet's error


def _cells(line: str, delimiter: str | None) -> list[str]:
    cells = (
        line.split() if delimiter is None else next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    )
    cells = [cell.strip().strip('"') for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_number(cell: str) -> bool:
    plain = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    return bool(NUMBER.fullmatch(plain)) or plain.lower().lstrip("+-") in ("nan", "inf")


class TextFile(CloudFile):
    """Columns are found by their names. With no header they are x, y and z, and intensity where there are 4 or 7."""

    kind, advice = "text", "Save it as UTF-8 text with one point on each line."

    def _lines(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8-sig") as file:
            yield from iter(lambda: file.readline(_LONGEST_LINE), "")

    def _open(self) -> None:
        sample = list(islice(self._lines(), _SAMPLE_LINES))
        found = (
            (number, delimiter)
            for number, line in enumerate(sample)
            for delimiter in (";", "\t", "|", None, ",")
            if sum(map(_is_number, cells := _cells(line, delimiter))) >= 3
            and not _COMMENT.match(line)
            and not (delimiter is None and cells[0].endswith(","))
        )
        self._first, self._delimiter = next(found, (-1, None))
        if self._first < 0:
            raise ValueError(f"none of its first {_SAMPLE_LINES} lines has three numbers without thousands separators")
        # A first row with one bad cell is not a title.
        while (
            self._first
            and sum(map(_is_number, _cells(sample[self._first - 1], self._delimiter)))
            == 2
            == len(_cells(sample[self._first - 1], self._delimiter)) - 1
        ):
            self._first -= 1
        self._header = ""
        self._columns = self._named_columns(sample[: self._first]) or self._unnamed_columns(sample[self._first :])
        self.count = int(sample[0]) if sample[0].strip().isdecimal() and self.name.lower().endswith(".pts") else None
        self._marks: set[str] = set()

    def _named_columns(self, above: list[str]) -> list[int]:
        for number, line in reversed(list(enumerate(above))):
            marked = _IN_BRACKETS.sub(lambda found: ":" + found[1].replace(" ", ""), line.lower().lstrip("#/ "))
            cells = [cell.partition(":") for cell in _cells(marked, self._delimiter)]
            names = [name for name, _, _ in cells]
            wanted = (*_NAMES, _HEIGHT_NAMES, INTENSITY_NAMES)
            found = [next((names.index(name) for name in each if name in names), -1) for each in wanted]
            if min(found[:3]) >= 0:
                unit, z_unit = (_UNIT_NAMES.get(cells[found[axis]][2]) for axis in (0, 2))
                self.declared = Units().overruled("degree" if names[found[0]] in _DEGREE_NAMES else unit, z_unit)
                self._header, self._width, self._first = line.strip(), len(names), number + 1
                return [column for column in found if column >= 0]
            if max(found[:2]) >= 0 and len(names) > 2:
                raise InvalidInput(f"{self.name} has no column called {'xyz'[found.index(-1)]}.")
        return []

    def _unnamed_columns(self, lines: list[str]) -> list[int]:
        rows = [cells for line in lines if len(cells := _cells(line, self._delimiter)) > 1]
        self._width, firsts = len(rows[0]), [cells[0] for cells in rows]
        counting = all(map(str.isdecimal, firsts)) and len(rows) > 2 and (np.diff(list(map(float, firsts))) == 1).all()
        if self._width > 3 and (counting or not _is_number(firsts[0])):
            raise InvalidInput(
                f"{self.name} seems to start each line with a point's name. Add a header with x, y and z."
            )
        return list(range(4 if self._width in (4, 7) and _is_number(rows[0][3]) else 3))

    def _read(self) -> Iterator[Floats]:
        lines, number = islice(self._lines(), self._first, None), self._first + 1
        while block := list(islice(lines, _LINES_PER_CHUNK)):
            try:
                rows = (
                    np.loadtxt(block, delimiter=self._delimiter, comments=None, ndmin=2)
                    if block[0].strip()
                    else np.empty((0, 0))
                )
            except ValueError:
                rows = np.empty((0, 0))
            yield stacked(
                list((rows[:, self._columns] if rows.shape[1] == self._width else self._by_line(block, number)).T)
            )
            number += len(block)

    def _by_line(self, block: list[str], first_number: int) -> Floats:
        """For what NumPy refuses: decimal commas, quotes, text columns, empty rows, and the counts in a PTS."""
        rows = []
        for number, line in enumerate(block, start=first_number):
            cells = _cells(line, self._delimiter)
            is_count = len(cells) == 1 and cells[0].isdecimal() and self.count is not None
            if not cells or is_count or line.strip() == self._header or _COMMENT.match(line):
                continue
            if not max(self._columns[:3]) < len(cells) <= self._width:
                raise InvalidInput(f"{self.name}, line {number}: it has {len(cells)} values, not {self._width}.")
            wanted = [cells[column] if column < len(cells) else "" for column in self._columns]
            wanted[3:] = [cell or "0" for cell in wanted[3:]]
            self._marks.update(mark for cell in wanted for mark in ".," if mark in cell)
            if not all(map(_is_number, wanted)) or len(self._marks) > 1:
                raise InvalidInput(
                    f"{self.name}, line {number}: {', '.join(map(repr, wanted))} must be numbers, "
                    "with one decimal mark throughout and no unit or thousands separator."
                )
            rows.append([float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) for cell in wanted])
        return np.array(rows).reshape(-1, len(self._columns))
