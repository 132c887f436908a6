from pathlib import Path
from typing import Annotated

import typer

Steps = Annotated[int | None, typer.Option(min=1, help="Training steps. By default they grow with the labels.")]


def demo(
    dataset: Annotated[Path | None, typer.Argument(help="A labelled data set. By default, a generated scene.")] = None,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    batch: Annotated[int | None, typer.Option(min=1, help="Items a round. By default it follows the pool.")] = None,
    steps: Steps = None,
    keep: Annotated[bool, typer.Option("--keep", help="Leave the service running, to look at the dashboard.")] = False,
) -> None:
    """Run the whole loop over HTTP. The data set's labels answer the tasks."""
    import signal
    import sys
    from tempfile import TemporaryDirectory

    from rich.console import Console

    from nextlabel.client import Client
    from nextlabel.formats.dataset import read_dataset
    from nextlabel.simulation.demo import Demo
    from nextlabel.simulation.demo_scripts import script_for
    from nextlabel.simulation.local_service import local_service
    from nextlabel.simulation.synthetic import write_scene

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the service and its files are cleared up
    with TemporaryDirectory(prefix="nextlabel-demo-") as temporary:
        scratch = Path(temporary)
        labelled = read_dataset(dataset or write_scene(scratch / "synthetic"))
        with (
            local_service(scratch / "service") as service,
            Client(service.url, service.token, trust_env=False) as client,
        ):
            console = Console(markup=False, highlight=False, soft_wrap=True)
            Demo(client, script_for(labelled), steps, console).run(rounds, batch, scratch)
            if keep:
                console.print(
                    f"\nDashboard: {service.url}\nToken:     {service.token}\nCtrl-C ends it, and deletes the project."
                )
                service.process.wait()
