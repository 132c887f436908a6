"""A backup is a folder: `manifest.json`, `tables/<name>.jsonl` and `files/<key>`.

It holds no trace of the database or storage that it came from, so it also moves a service between them.
"""

import base64
import json
import os
import shutil
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, Connection, DateTime, LargeBinary, MetaData, Table, func, insert, inspect, select, text

from nextlabel.errors import Conflict, InvalidInput
from nextlabel.schemas.jobs import JobStatus
from nextlabel.services.backend import Backend
from nextlabel.services.rows import batches

_FORMAT = 1
_SNAPSHOTS = 10
_REVISIONS = "alembic_version"


def _tables(connection: Connection) -> list[Table]:
    """As they are in the database, parents first, which lets a backup be of any revision."""
    metadata = MetaData()
    metadata.reflect(connection)
    return [table for table in metadata.sorted_tables if table.name != _REVISIONS]


def _keys(connection: Connection, tables: list[Table]) -> set[str]:
    """Every file that a row refers to. Columns that hold a storage key end in `_key`."""
    columns = [column for table in tables for column in table.columns if column.name.endswith("_key")]
    keys = {key for column in columns for key in connection.scalars(select(column).distinct())}
    [jobs] = [table for table in tables if table.name == "jobs"]
    waiting = select(jobs.c.arguments).where(jobs.c.status.in_([JobStatus.QUEUED.value, JobStatus.RUNNING.value]))
    return (keys | {arguments.get("file_key") for arguments in connection.scalars(waiting)}) - {None}


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, target)


def back_up(backend: Backend, folder: Path) -> dict[str, Any]:
    """From one snapshot of a live service. Files never change, but one can be deleted before it is copied.

    If so a new snapshot is taken, and only what is new in that has to be copied.
    """
    if not inspect(backend.engine).has_table(_REVISIONS):
        raise InvalidInput("There is no service here to back up. Check --data-dir and NEXTLABEL_DATABASE_URL.")
    if folder.exists() and any(folder.iterdir()):
        raise Conflict(f"{folder} is not empty.")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    (folder / "tables").mkdir()
    copied: set[str] = set()
    for _ in range(_SNAPSHOTS):
        with backend.read() as session:
            connection = session.connection()
            tables = _tables(connection)
            keys = _keys(connection, tables)
            for key in sorted(keys - copied):
                try:
                    _copy(backend.storage.path(key), folder / "files" / key)
                    if backend.storage.exists(key):  # or else a folder may have been caught half deleted
                        copied.add(key)
                except (FileNotFoundError, shutil.Error):
                    continue
            if keys <= copied:
                manifest = {
                    "format": _FORMAT,
                    "revision": connection.scalar(text(f"SELECT version_num FROM {_REVISIONS}")),
                    "rows": {table.name: _dump(connection, table, folder) for table in tables},
                    "files": {key: _size(folder / "files" / key) for key in sorted(keys)},
                }
                (folder / "manifest.json").write_text(json.dumps(manifest))  # last, so it marks a whole backup
                os.sync()
                return manifest
    raise Conflict(f"The backup is incomplete: storage has no {min(keys - copied)}.")


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))


def _dump(connection: Connection, table: Table, folder: Path) -> int:
    def plain(value: datetime | bytes) -> str:
        return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()

    count = 0
    with (folder / "tables" / f"{table.name}.jsonl").open("w") as file:
        for row in connection.execute(select(table).order_by(table.c.id).execution_options(yield_per=1000)).mappings():
            file.write(json.dumps(dict(row), default=plain) + "\n")
            count += 1
    return count


def restore(backend: Backend, folder: Path, build_tables: Callable[[Connection, str], None]) -> dict[str, Any]:
    """Into a database with no tables, at the backup's own revision. On any error, it is left empty."""
    if not (folder / "manifest.json").exists():
        raise InvalidInput(f"{folder} is not a whole backup: it has no manifest.json.")
    manifest: dict[str, Any] = json.loads((folder / "manifest.json").read_text())
    if manifest["format"] != _FORMAT:
        raise InvalidInput(f"{folder} was made by a later release of nextlabel.")
    if inspect(backend.engine).get_table_names():
        raise Conflict("The database is not empty. Restore into a new one.")
    for key, size in manifest["files"].items():
        file = folder / "files" / key
        if not file.resolve().is_relative_to((folder / "files").resolve()) or not file.exists() or _size(file) != size:
            raise InvalidInput(f"{folder} is damaged: files/{key} is missing or cut short.")
        with backend.storage.writing(key) as path:
            _copy(file, path)
    with backend.write() as session:
        connection = session.connection()
        build_tables(connection, manifest["revision"])
        for table in _tables(connection):
            for batch in batches(_rows(table, folder)):
                connection.execute(insert(table), batch)
            if connection.scalar(select(func.count()).select_from(table)) != manifest["rows"][table.name]:
                raise InvalidInput(f"{folder} is damaged: tables/{table.name}.jsonl is cut short.")
            if connection.dialect.name == "postgresql":
                sequence = func.pg_get_serial_sequence(table.name, "id")
                connection.execute(select(func.setval(sequence, func.max(table.c.id))))
    return manifest


def _rows(table: Table, folder: Path) -> Iterator[dict[str, Any]]:
    parsers: dict[str, Callable[[str], Any]] = {}
    for column in table.columns:
        if isinstance(column.type, JSON):
            column.type.none_as_null = True
        elif isinstance(column.type, DateTime | LargeBinary):
            parsers[column.name] = datetime.fromisoformat if isinstance(column.type, DateTime) else base64.b64decode
    with (folder / "tables" / f"{table.name}.jsonl").open() as file:
        # A last line that was cut short is left out, and the count of rows then shows it.
        for row in (json.loads(line) for line in file if line.endswith("\n")):
            yield row | {name: parse(row[name]) for name, parse in parsers.items() if row[name] is not None}
