"""`feedloom demo`."""

from typing import Annotated

import typer


def demo(
    in_process: Annotated[bool, typer.Option("--in-process", help="Start no servers.")] = False,
) -> None:
    """Run the whole system on a private Kafka and Redis, with simulated traffic."""
    from streams.files import temporary_folder
    from streams.simulation.demo import run_demo

    with temporary_folder() as directory:
        run_demo(directory, in_process=in_process)
