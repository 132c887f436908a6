"""Reports as CSV: each one's table, with nested fields as columns such as `estimate_cost`."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from nextlabel.formats.tables import csv_text


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= _flat(value, f"{prefix}{name}_") if isinstance(value, dict) else {prefix + name: value}
    return flat


def table_csv(rows: Sequence[BaseModel], kind: type[BaseModel]) -> str:
    flat = [_flat(row.model_dump(mode="json")) for row in rows]
    columns = list(dict.fromkeys(name for row in flat for name in row) or kind.model_fields)
    return csv_text([columns, *([row.get(name) for name in columns] for row in flat)])
