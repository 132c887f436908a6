"""Connecting a project to a labelling tool."""

import hashlib
import logging
import socket
import threading
from typing import TYPE_CHECKING, Annotated

import typer

from nextlabel.cli.options import LOCAL, ProjectId, Server, Token, connect
from nextlabel.errors import Conflict, InvalidInput, NextlabelError

if TYPE_CHECKING:
    from nextlabel.connectors.bridge import Bridge

app = typer.Typer(
    help="Sync a project with a labelling tool. Rounds go out, and answers come back.", no_args_is_help=True
)
Url = Annotated[str, typer.Option(help="The tool's address.")]
Once = Annotated[bool, typer.Option("--once", help="Sync once and exit.")]
Every = Annotated[float, typer.Option(min=0.1, help="Seconds between syncs.")]


def _run(bridge: "Bridge", once: bool, every: float, wake: threading.Event) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("nextlabel").setLevel(logging.INFO)
    tally = bridge.sync()
    print(f"Sent {tally.sent:,} tasks, and received {tally.received:,} answers.", flush=True)
    if not once:
        bridge.run(every, wake)
    if tally.refused:
        raise Conflict(f"{tally.refused:,} answers were not taken.")


@app.command()
def label_studio(
    project: ProjectId,
    url: Url,
    api_key: Annotated[str, typer.Option(envvar="LABEL_STUDIO_API_KEY", show_envvar=True, help="Either kind.")],
    once: Once = False,
    every: Every = 15,
    host: Annotated[str, typer.Option(help="Where to serve the ML backend and the webhook.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 9090,
    public_url: Annotated[str | None, typer.Option(help="That address as Label Studio sees it.")] = None,
    server: Server = LOCAL,
    token: Token = None,
) -> None:
    """For frames. It runs until it is stopped, and catches up when it is started again."""
    import uvicorn

    from nextlabel.connectors import ml_backend
    from nextlabel.connectors.bridge import Bridge
    from nextlabel.connectors.label_studio import LabelStudio
    from nextlabel.connectors.label_studio_api import LabelStudioApi

    ours, wake = connect(server, token).project(project), threading.Event()
    studio = LabelStudio(ours, LabelStudioApi(url, api_key))
    print(f"Label at {url.rstrip('/')}/projects/{studio.id}", flush=True)
    if not once:
        secret, listening = (
            hashlib.sha256(f"{token} {project}".encode()).hexdigest()[:32],
            socket.create_server((host, port)),
        )
        config = uvicorn.Config(ml_backend.listener(ours, studio, secret, wake), log_level="error")
        threading.Thread(target=uvicorn.Server(config).run, args=[[listening]], daemon=True).start()
        address = f"{(public_url or f'http://{host}:{listening.getsockname()[1]}').rstrip('/')}/{secret}"
        try:
            ml_backend.register(studio, address)
            print(f"The ML backend is at {address}", flush=True)
        except NextlabelError as error:
            print(f"Label Studio will not call the ML backend, so answers come every {every:g} s. {error}", flush=True)
    _run(Bridge(ours, studio), once, every, wake)


@app.command()
def cvat(
    project: ProjectId,
    url: Url,
    access_token: Annotated[str | None, typer.Option(envvar="CVAT_ACCESS_TOKEN", show_envvar=True)] = None,
    user: Annotated[str | None, typer.Option(help="In place of a token.")] = None,
    password: Annotated[str | None, typer.Option(envvar="CVAT_PASSWORD", show_envvar=True)] = None,
    organization: Annotated[str | None, typer.Option(help="Its short name.")] = None,
    once: Once = False,
    every: Every = 30,
    server: Server = LOCAL,
    token: Token = None,
) -> None:
    """For tiles and frames. A job's answers come back once it is marked completed."""
    from cvat_sdk import exceptions
    from urllib3.exceptions import HTTPError

    from nextlabel.connectors.bridge import Bridge
    from nextlabel.connectors.cvat import Cvat, sign_in

    if bool(access_token) == bool(user and password):
        raise InvalidInput("Give either CVAT_ACCESS_TOKEN, or --user and CVAT_PASSWORD.")
    ours = connect(server, token).project(project)
    try:
        client = sign_in(url.rstrip("/"), access_token or (user or "", password or ""))
        client.organization_slug = organization
        tool = Cvat(ours, client)
        print(f"Label at {url.rstrip('/')}/projects/{tool.id}", flush=True)
        _run(Bridge(ours, tool), once, every, threading.Event())
    except (exceptions.OpenApiException, exceptions.CvatSdkException, HTTPError) as error:
        raise Conflict(f"CVAT at {url} failed: {error}") from error
