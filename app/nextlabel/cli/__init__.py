"""The `nextlabel` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import sys

import typer

from nextlabel.cli import demo, inspect, pick, serve, simulate
from nextlabel.errors import NextlabelError

app = typer.Typer(
    help="An annotation backend that decides what is worth labelling.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (serve.serve, serve.worker, demo.demo, simulate.simulate, inspect.inspect, pick.pick):
    app.command()(_command)


def main() -> None:
    try:
        app(prog_name="nextlabel")
    except (NextlabelError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: this command needs {error.name}, which nextlabel-device leaves out. Install the whole "
            "service: `pip uninstall nextlabel-device`, then `pip install .` in a clone of nextlabel."
        )
