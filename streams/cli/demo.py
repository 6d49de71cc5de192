"""`feedloom demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    in_process: Annotated[bool, typer.Option("--in-process", help="Start no servers.")] = False,
) -> None:
    """Run the whole system on a private Kafka and Redis, with simulated traffic."""
    from tempfile import TemporaryDirectory

    from streams.simulation.demo import run_demo

    with TemporaryDirectory(prefix="feedloom-demo-") as directory:
        run_demo(Path(directory), in_process=in_process)
