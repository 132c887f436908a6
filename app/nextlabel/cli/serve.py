"""`serve` and `worker`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextlabel.errors import Conflict, InvalidInput

if TYPE_CHECKING:
    from nextlabel.settings import Settings

DataDir = Annotated[Path | None, typer.Option(help="Where the database and files are. [default: nextlabel-data]")]


def _settings(data_dir: Path | None) -> "Settings":
    from pydantic import ValidationError

    from nextlabel.settings import Settings

    try:
        return Settings(data_dir=data_dir) if data_dir else Settings()
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInput(f"NEXTLABEL_{str(first['loc'][0]).upper()}: {first['msg']}.") from None


def serve(
    data_dir: DataDir = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: str = "127.0.0.1",
    workers: Annotated[bool, typer.Option(help="Also run the workers.")] = True,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only warnings and errors.")] = False,
) -> None:
    """Migrate the database, then run the API and its workers."""
    import signal
    import socket
    import sys
    from contextlib import nullcontext

    import uvicorn

    from nextlabel.api.app import create_app
    from nextlabel.services.backend import Backend
    from nextlabel.services.tokens import create_first_token
    from nextlabel_migrations import migrate
    from nextlabel_workers.embedded import embedded_workers

    settings = _settings(data_dir)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Conflict(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None
    backend = Backend(settings)
    migrate(backend.engine)
    backend.broker.prepare()
    token_path = settings.prepared_dir() / "admin-token"
    with backend.write() as session:
        create_first_token(session, token_path)
    if not quiet:
        print(f"API:   http://{host}:{port}/api/v1\nDocs:  http://{host}:{port}/docs\nToken: {token_path}", flush=True)
    # uvicorn raises the signal again once it has stopped. Exiting, not dying, lets the workers be ended.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = uvicorn.Config(
        create_app(backend),
        log_level="warning" if quiet else "info",
        timeout_graceful_shutdown=10,
        timeout_keep_alive=75,
    )
    with embedded_workers(settings) if workers else nullcontext():
        uvicorn.Server(config).run([listener])


def worker(
    data_dir: DataDir = None,
    queues: Annotated[str, typer.Option(help="light ingests and imports; heavy trains and scores.")] = "light,heavy",
) -> None:
    """Run one worker, beside a service that has the same settings."""
    from nextlabel.broker import QUEUES
    from nextlabel_workers.worker import run_worker

    names = [name.strip() for name in queues.split(",")]
    if unknown := set(names).difference(QUEUES):
        raise InvalidInput(f"Unknown queue '{unknown.pop()}'. Choose from: {', '.join(QUEUES)}.")
    run_worker(_settings(data_dir), names)
