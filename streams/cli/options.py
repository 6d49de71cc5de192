"""Options that several commands share."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streams.errors import UserError

if TYPE_CHECKING:
    from schemas.settings import Settings

Config = Annotated[Path | None, typer.Option("--config", metavar="FILE.toml", help="A settings file.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting; repeatable.")]
Brokers = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Kafka's bootstrap servers.")]
Redis = Annotated[str | None, typer.Option(metavar="URL", help="The Redis URL.")]
Files = Annotated[list[str], typer.Argument(metavar="FILE...", help="Recordings; - is standard input.")]
Vectors = Annotated[
    str | None,
    typer.Option(metavar="ITEMS.jsonl", help="Use these items' embeddings, made from earlier events."),
]


def chosen_kinds(names: Sequence[str] | None, default: Sequence[str]) -> list[str]:
    """The value of `--topic`."""
    from schemas.settings import TOPIC_KINDS

    if unknown := set(names or ()).difference(TOPIC_KINDS):
        raise UserError(f"--topic {min(unknown)!r} is not one of {', '.join(TOPIC_KINDS)}")
    return list(dict.fromkeys(names or default))


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `_settings` in place of its parameter `settings`."""
    shared = inspect.signature(_settings).parameters
    own = [one for one in inspect.signature(command).parameters.values() if one.name != "settings"]

    @wraps(command)
    def run(**options: Any) -> None:
        given = {name: options.pop(name, None) for name in shared}
        command(_settings(**given), **options)

    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in (*own, *shared.values())}
    return run


def _settings(
    file: Config = None, assignments: Set = None, brokers: Brokers = None, redis: Redis = None
) -> "Settings":
    from streams.config import load_settings

    return load_settings(file, assignments, brokers=brokers, redis=redis)
