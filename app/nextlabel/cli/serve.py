"""`serve` and `worker`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextlabel.errors import Conflict, InvalidInput

if TYPE_CHECKING:
    from nextlabel.services.backend import Backend

DataDir = Annotated[Path | None, typer.Option(help="Where the database and files are. [default: nextlabel-data]")]


def open_backend(data_dir: Path | None) -> "Backend":
    from pydantic import ValidationError

    from nextlabel.logs import configure_logging
    from nextlabel.services.backend import Backend
    from nextlabel.settings import Settings

    try:
        settings = Settings(data_dir=data_dir) if data_dir else Settings()
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInput(f"NEXTLABEL_{str(first['loc'][0]).upper()}: {first['msg']}.") from None
    configure_logging(settings.log_level)
    return Backend(settings)


def prepare(backend: "Backend") -> None:
    from sqlalchemy.exc import OperationalError

    from nextlabel_migrations import migrate

    try:
        migrate(backend.engine)
    except OperationalError as error:
        raise Conflict(f"The database cannot be used: {error.orig}") from None
    backend.storage.prepare()
    backend.broker.prepare()


def serve(
    data_dir: DataDir = None,
    port: Annotated[int, typer.Option(min=1, max=65535, envvar="NEXTLABEL_PORT")] = 8000,
    host: Annotated[str, typer.Option(envvar="NEXTLABEL_HOST")] = "127.0.0.1",
    workers: Annotated[bool, typer.Option(help="Also run the workers.")] = True,
) -> None:
    """Migrate the database, then run the API and its workers."""
    import gc
    import logging
    import signal
    import socket
    import sys
    from contextlib import nullcontext, suppress

    import uvicorn
    from sqlalchemy.exc import IntegrityError

    from nextlabel.api.app import create_app
    from nextlabel.services import tokens
    from nextlabel_workers.embedded import embedded_workers

    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Conflict(
            f"Cannot listen on {host}:{port}: {str(error.strerror).partition(' (')[0]}. Choose another --port."
        ) from None
    backend = open_backend(data_dir)
    prepare(backend)
    token_path = backend.settings.prepared_dir() / "admin-token"
    with suppress(IntegrityError), backend.write() as session:  # another API process may be first
        if not tokens.has_users(session):
            tokens.replace_admin_token(session, token_path)
    token = f"The admin token is in {token_path}" if token_path.exists() else "`nextlabel admin-token` makes a token"
    logging.getLogger("nextlabel").info(
        "The dashboard is at http://%s:%d, and the API is described under /docs. %s", host, port, token
    )
    # uvicorn raises the signal again once it has stopped. Exiting, not dying, lets the workers be ended.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = uvicorn.Config(
        create_app(backend), log_config=None, access_log=False, timeout_graceful_shutdown=10, timeout_keep_alive=75
    )
    gc.freeze()  # or else each full collection walks all of the imported code, and stalls a request
    with embedded_workers(backend.settings) if workers else nullcontext():
        uvicorn.Server(config).run([listener])


def worker(
    data_dir: DataDir = None,
    queues: Annotated[str, typer.Option(help="cpu ingests, imports and delivers; gpu trains and scores.")] = "cpu,gpu",
) -> None:
    """Run one worker, for a service that has the same settings."""
    from nextlabel.broker import QUEUES
    from nextlabel_workers.worker import run_worker

    names = [name.strip() for name in queues.split(",")]
    if unknown := set(names).difference(QUEUES):
        raise InvalidInput(f"Unknown queue '{unknown.pop()}'. Choose from: {', '.join(QUEUES)}.")
    run_worker(open_backend(data_dir).settings, names)
