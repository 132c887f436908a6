"""How commands print."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nextlabel.errors import printable

if TYPE_CHECKING:
    from pydantic import BaseModel


RETRAINING = "The model is retraining. `nextlabel status {} --wait` waits for it."


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(
            *("" if cell is None else f"{cell:g}" if isinstance(cell, float) else printable(str(cell)) for cell in row)
        )
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)


def show(as_json: bool, reply: "BaseModel", *lines: str) -> None:
    for line in [reply.model_dump_json()] if as_json else map(printable, lines):
        print(line)


def show_saved(as_json: bool, path: Path) -> None:
    print(json.dumps({"file": str(path)}) if as_json else f"Written to {path}")
