"""Options that several commands share. Pass them to `streams.config.load_settings`."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path | None, typer.Option("--config", metavar="FILE.toml", help="A settings file.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting; repeatable.")]
Brokers = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Kafka's bootstrap servers.")]
Redis = Annotated[str | None, typer.Option(metavar="URL", help="The Redis URL.")]
Files = Annotated[list[str], typer.Argument(metavar="FILE...", help="Recordings; - is standard input.")]
