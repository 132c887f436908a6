"""An operator's commands. They reach the database and storage directly, and need no token."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nextlabel.cli.serve import DataDir, open_backend, prepare
from nextlabel.errors import InvalidInput


def migrate(data_dir: DataDir = None) -> None:
    """Bring the database up to date and prepare storage. `serve` does this too."""
    prepare(open_backend(data_dir))


def admin_token(data_dir: DataDir = None) -> None:
    """Replace a lost admin token, and print the new one."""
    from sqlalchemy import inspect

    from nextlabel.services.tokens import replace_admin_token

    backend = open_backend(data_dir)
    if not inspect(backend.engine).has_table("users"):
        raise InvalidInput("There is no service here. Check --data-dir and NEXTLABEL_DATABASE_URL.")
    with backend.write() as session:
        secret = replace_admin_token(session, backend.settings.prepared_dir() / "admin-token")
    print(secret)


def ready(data_dir: DataDir = None) -> None:
    """Check that the database, the broker and storage answer."""
    from nextlabel.services.readiness import readiness

    parts = readiness(open_backend(data_dir))
    print(json.dumps(parts))
    sys.exit(not all(parts.values()))


def backup(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")], data_dir: DataDir = None) -> None:
    """Copy the database and every stored file. The service may be running."""
    from nextlabel.services.backup import back_up

    print(f"Backed up {_contents(back_up(open_backend(data_dir), folder))} to {folder}.")


def restore(folder: Annotated[Path, typer.Argument(help="A backup.")], data_dir: DataDir = None) -> None:
    """Load a backup into an empty database and storage. They may be of any kind."""
    from nextlabel.services import backup
    from nextlabel_migrations import upgrade

    backend = open_backend(data_dir)
    backend.storage.prepare()
    manifest = backup.restore(backend, folder, upgrade)
    prepare(backend)
    print(f"Restored {_contents(manifest)}. The backup's tokens still work.")


def _contents(manifest: dict[str, Any]) -> str:
    return f"{sum(manifest['rows'].values()):,} rows and {len(manifest['files']):,} files"
