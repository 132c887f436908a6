"""The `nextlabel` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import sys
from collections.abc import Callable

import typer

from nextlabel.cli import connect, data, demo, inspect, operate, pick, predict, projects, rounds, serve, simulate
from nextlabel.errors import NextlabelError, printable

app = typer.Typer(
    help="An annotation backend that decides what is worth labelling.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS: list[Callable[..., None]] = [
    serve.serve,
    serve.worker,
    demo.demo,
    simulate.simulate,
    inspect.inspect,
    pick.pick,
    predict.predict,
    projects.projects,
    projects.create,
    data.upload,
    data.import_labels,
    rounds.select,
    rounds.open_round,
    rounds.close_round,
    projects.status,
    data.export,
    rounds.package,
    rounds.return_package,
    operate.migrate,
    operate.admin_token,
    operate.ready,
    operate.backup,
    operate.restore,
]
for _command in _COMMANDS:
    app.command()(_command)
app.add_typer(connect.app, name="connect")


def main() -> None:
    try:
        app(prog_name="nextlabel")
    except (NextlabelError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else str(error)
        sys.exit(f"Error: {printable(cause)}")
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: this command needs {error.name}, which nextlabel-device leaves out. Install the whole "
            "service: `pip uninstall nextlabel-device`, then `pip install .` in a clone of nextlabel."
        )
    except Exception as error:
        import httpx

        if not isinstance(error, httpx.TransportError | httpx.InvalidURL):
            raise
        place = error.request.url.netloc.decode() if isinstance(error, httpx.TransportError) else ""
        sys.exit(f"Error: {printable(place or 'the address')} cannot be reached ({printable(str(error))}).")
