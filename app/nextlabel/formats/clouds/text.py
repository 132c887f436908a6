"""Points as text: XYZ, PTS and CSV, as programs write them and as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from nextlabel.errors import InvalidInput
from nextlabel.formats.clouds.base import INTENSITY_NAMES, CloudFile, stacked
from nextlabel.formats.tables import NUMBER
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.units import Units

_SAMPLE_LINES, _LINES_PER_CHUNK, _LONGEST_LINE = 200, 200_000, 100_000
_DELIMITERS = (";", "\t", "|", None, ",")  # None is any run of spaces
_DEGREE_NAMES = ("lon", "long", "lng", "longitude")
_NAMES = (("x", "easting", "east", "e", *_DEGREE_NAMES), ("y", "northing", "north", "n", "lat", "latitude"))
_HEIGHT_NAMES = ("z", "elevation", "elev", "height", "altitude", "alt", "h")
_UNIT_NAMES = {"m": "metre", "mm": "millimetre", "cm": "centimetre", "ft": "foot", "ftus": "us_survey_foot"}
_IN_BRACKETS = re.compile(r"\s*[(\[]([^()\[\]]{0,30})[)\]]")
_COMMENT = re.compile(r"\s*(//|#(?![A-Z/0]+[!?]|N/A|##))")  # not a spreadsheet's error


def _cells(line: str, delimiter: str | None) -> list[str]:
    split = csv.reader([line], delimiter=delimiter, skipinitialspace=True) if delimiter else iter([line.split()])
    cells = [cell.strip().strip('"') for cell in next(split, [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _plain(cell: str) -> str:
    return cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(_plain(cell))) or cell.lower().lstrip("+-") in ("nan", "inf")


def _as_header(line: str, delimiter: str | None) -> tuple[list[tuple[str, str]], list[int]]:
    """Each column's name and unit, and where x, y, z and intensity are, or -1."""
    marked = _IN_BRACKETS.sub(lambda found: ":" + found[1].replace(" ", ""), line.lower().lstrip("#/ "))
    columns = [cell.partition(":")[::2] for cell in _cells(marked, delimiter)]
    names, wanted = [name for name, _ in columns], (*_NAMES, _HEIGHT_NAMES, INTENSITY_NAMES)
    return columns, [next((names.index(name) for name in each if name in names), -1) for each in wanted]


def _is_point(line: str, delimiter: str | None) -> bool:
    cells = _cells(line, delimiter)
    is_split_wrongly = delimiter is None and any(cell.endswith(",") for cell in cells)
    return sum(map(_is_number, cells)) >= 3 and not is_split_wrongly and not _COMMENT.match(line)


class TextFile(CloudFile):
    """Columns are found by their names. With no header they are x, y and z, and intensity where there are 4 or 7."""

    kind, advice = "text", "Save it as UTF-8 text with one point on each line."

    def _lines(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8-sig") as file:
            yield from iter(lambda: file.readline(_LONGEST_LINE), "")

    def _open(self) -> None:
        sample = list(islice(self._lines(), _SAMPLE_LINES))
        readings = [(number, line, delimiter) for number, line in enumerate(sample) for delimiter in _DELIMITERS]
        header = next((each for each in readings if min(_as_header(*each[1:])[1][:3]) >= 0), None)
        below = (each for each in readings if header is None or each[0] > header[0])
        point = next((each for each in below if _is_point(*each[1:])), None)
        if point is None:
            raise ValueError(f"none of its first {_SAMPLE_LINES} lines has three numbers without thousands separators")
        self._first, _, self._delimiter = point
        self._header, self._marks = "", set[str]()
        self._columns = self._named_columns(*header) if header else self._unnamed_columns(sample)
        self.count = int(sample[0]) if sample[0].strip().isdecimal() and self.name.lower().endswith(".pts") else None

    def _named_columns(self, number: int, line: str, delimiter: str | None) -> list[int]:
        columns, found = _as_header(line, delimiter)
        (x_name, unit), (_, z_unit) = columns[found[0]], columns[found[2]]
        name = "degree" if x_name in _DEGREE_NAMES else _UNIT_NAMES.get(unit)
        self.declared = Units().overruled(name, _UNIT_NAMES.get(z_unit))
        self._header, self._width, self._first = line.strip(), len(columns), number + 1
        return [column for column in found if column >= 0]

    def _unnamed_columns(self, sample: list[str]) -> list[int]:
        rows = [cells for line in sample[self._first :] if len(cells := _cells(line, self._delimiter)) > 1]
        self._width, firsts = len(rows[0]), [cells[0] for cells in rows]
        columns, found = _as_header(sample[self._first - 1] if self._first else "", self._delimiter)
        if len(columns) == self._width and max(found[:2]) >= 0:
            raise InvalidInput(f"{self.name} has no column called {'xyz'[found.index(-1)]}.")
        if len(columns) == 3 and sum(_is_number(name) for name, _ in columns) == 2:
            self._first -= 1  # a point with one bad cell is not a title
        counting = all(map(str.isdecimal, firsts)) and len(rows) > 2 and (np.diff(list(map(float, firsts))) == 1).all()
        if self._width > 3 and (counting or not _is_number(firsts[0])):
            raise InvalidInput(
                f"{self.name} seems to start each line with a point's name. Add a header with x, y and z."
            )
        return list(range(4 if self._width in (4, 7) and _is_number(rows[0][3]) else 3))

    def _read(self) -> Iterator[Floats]:
        lines, number = islice(self._lines(), self._first, None), self._first + 1
        while block := list(islice(lines, _LINES_PER_CHUNK)):
            rows: Floats = np.empty((0, 0))
            with suppress(ValueError):
                rows = (
                    np.loadtxt(block, delimiter=self._delimiter, comments=None, ndmin=2) if block[0].strip() else rows
                )
            points = rows[:, self._columns] if rows.shape[1] == self._width else self._by_line(block, number)
            yield stacked(list(points.T))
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
            rows.append([float(_plain(cell)) for cell in wanted])
        return np.array(rows).reshape(-1, len(self._columns))
