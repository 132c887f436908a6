"""What commands share in their arguments."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextlabel.errors import InvalidInput

if TYPE_CHECKING:
    from nextlabel.client import Client

LOCAL = "http://127.0.0.1:8000"
Server = Annotated[str, typer.Option(envvar="NEXTLABEL_URL", show_envvar=True)]
Token = Annotated[str | None, typer.Option(envvar="NEXTLABEL_TOKEN", show_envvar=True)]
AsJson = Annotated[bool, typer.Option("--json", help="For scripts.")]
ProjectId = Annotated[int, typer.Argument(metavar="PROJECT", help="Its id.")]
RoundId = Annotated[int, typer.Argument(metavar="ROUND", help="Its id.")]
Format = Annotated[str | None, typer.Option("--format")]
Out = Annotated[Path, typer.Option(help="A file, or a folder to put it in.")]


def connect(server: str, token: str | None) -> "Client":
    from nextlabel.client import Client

    if not token:
        raise InvalidInput("Give a token in NEXTLABEL_TOKEN or --token. The first is in the data folder's admin-token.")
    return Client(server, token)


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
