"""`feedloom passthrough`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.options import with_settings

if TYPE_CHECKING:
    from schemas.settings import Settings


class Position(StrEnum):
    ON = "on"
    OFF = "off"


@with_settings
def passthrough(
    settings: "Settings", position: Annotated[Position, typer.Argument(metavar="on|off")]
) -> None:
    """Switch all traffic to the order in which it came, or back. Needs only Kafka."""
    import asyncio

    from streams.tuner.operations import switch_passthrough

    asyncio.run(switch_passthrough(settings, position is Position.ON))
    typer.echo(f"passthrough is {position} in the namespace {settings.namespace}")
