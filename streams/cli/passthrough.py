"""`feedloom passthrough`."""

from enum import StrEnum
from typing import Annotated

import typer

from streams.cli.options import Brokers, Config, Redis, Set


class Position(StrEnum):
    ON = "on"
    OFF = "off"


def passthrough(
    position: Annotated[Position, typer.Argument(metavar="on|off")],
    file: Config = None,
    assignments: Set = None,
    brokers: Brokers = None,
    redis: Redis = None,
) -> None:
    """Switch all traffic to the order in which it came, or back. Needs only Kafka."""
    import asyncio

    from streams.config import load_settings
    from streams.tuner.operations import switch_passthrough

    settings = load_settings(file, assignments, brokers=brokers, redis=redis)
    asyncio.run(switch_passthrough(settings, position is Position.ON))
    typer.echo(f"passthrough is {position} in the namespace {settings.namespace}")
