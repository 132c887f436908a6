"""CSV as programs write it and as spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from nextlabel.errors import InvalidInput
from nextlabel.formats.names import Names

_DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FLAGS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


class Table:
    """A CSV file with named columns, which may come in any order and letter case, under a title."""

    def __init__(self, path: Path, required: Sequence[str], optional: Sequence[str] = (), name: str = "") -> None:
        self.name = name or path.name
        try:
            self._text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise InvalidInput(f"{self.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
        self._delimiter, self._header_line, self._header = self._find_header(required)
        self._columns = [column for column in (*required, *optional) if column in self._header]
        for column in self._columns:
            if self._header.count(column) > 1:
                raise InvalidInput(f"{self.name} has more than one column called '{column}'.")
        self._decimal_marks: set[str] = set()
        self._maybe_grouped: InvalidInput | None = None

    def __iter__(self) -> Iterator["Row"]:
        positions = {column: self._header.index(column) for column in self._columns}
        lines = islice(io.StringIO(self._text), self._header_line, None)
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True)
        try:
            for raw in reader:
                cells = [cell.strip() for cell in raw]
                if not any(cells) or _column_names(cells) == self._header:
                    continue
                padded = cells + [""] * (len(self._header) - len(cells))
                values = {column: padded[position] for column, position in positions.items()}
                row = Row(self, self._header_line + reader.line_num, values)
                if any(cells[len(self._header) :]):
                    raise row.error(f"it has {len(cells)} values and the header has {len(self._header)}")
                yield row
        except csv.Error as error:
            raise InvalidInput(f"{self.name}, line {self._header_line + reader.line_num}: {error}.") from error
        if self._maybe_grouped and len(self._decimal_marks) > 1:
            raise self._maybe_grouped

    def _find_header(self, required: Sequence[str]) -> tuple[str, int, list[str]]:
        missing = list(required)
        for number, line in enumerate(islice(io.StringIO(self._text), _HEADER_SEARCH_LINES), start=1):
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
                header = _column_names(cells)
                absent = [column for column in required if column not in header]
                if not absent:
                    return delimiter, number, header
                missing = min(missing, absent, key=len)
        if not self._text.strip():
            raise InvalidInput(f"{self.name} is empty.")
        raise InvalidInput(
            f"{self.name} has no column called {', '.join(missing)}. Its header needs: {', '.join(required)}."
        )

    def parse_number(self, row: "Row", column: str) -> float:
        text = row.values[column]
        plain = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
        if not NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain)):
            raise row.error(f"{column} must be a finite number with no unit or thousands separator, not '{text}'")
        self._decimal_marks.update(mark for mark in ".," if mark in text)
        # 1,234 is a decimal only in a file whose other numbers do not use a point.
        if self._maybe_grouped is None and _GROUPED.fullmatch(text):
            self._maybe_grouped = row.error(
                f"{column} '{text}' is ambiguous, as the file's numbers use both commas and points. "
                "Use one decimal mark and no thousands separator"
            )
        return value


@dataclass(frozen=True)
class Row:
    table: Table
    line: int
    values: dict[str, str]

    @property
    def where(self) -> str:
        return f"{self.table.name}, line {self.line}"

    def error(self, problem: str) -> InvalidInput:
        return InvalidInput(f"{self.where}: {problem}.")

    def text(self, column: str) -> str:
        value = self.values[column]
        if not value:
            raise self.error(f"{column} is empty")
        return value[1:] if value.startswith("'") and _FORMULA.match(value) else value

    def number(self, column: str) -> float:
        return self.table.parse_number(self, column)

    def whole_number(self, column: str) -> int:
        text = self.values[column]
        plain = text.replace(",", ".")
        # 1,000 and 1.000 are refused, as they could be one or a thousand.
        if (
            _GROUPED.fullmatch(text)
            or not NUMBER.fullmatch(plain)
            or not (value := float(plain)).is_integer()
            or value < 0
        ):
            raise self.error(f"{column} must be a whole number from 0, with no thousands separator, not '{text}'")
        return int(value)

    def index(self, column: str, names: Names) -> int:
        name = self.text(column)
        try:
            return names.index(name)
        except InvalidInput as error:
            raise self.error(str(error)) from None

    def flag(self, column: str) -> bool:
        """False where the column is empty or absent."""
        text = self.values.get(column, "")
        flag = _FLAGS.get(re.sub(r"(?<=\d)[.,]0*$", "", text.casefold()))
        if flag is None:
            raise self.error(f"{column} must be 0 or 1, not '{text}'")
        return flag


def _column_names(cells: Iterable[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gains an apostrophe, which `Row.text` removes."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return buffer.getvalue()


def dict_csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    """Rows that all have the same keys, under a header."""
    return csv_text([list(rows[0]), *(list(row.values()) for row in rows)]) if rows else ""
