"""`feedloom user show` and `feedloom user forget`."""

from typing import Annotated

import typer

from streams.cli.options import Brokers, Config, Redis, Set

user = typer.Typer(help="Inspect or forget what is remembered about one user.", no_args_is_help=True)
UserId = Annotated[str, typer.Argument(metavar="USER_ID")]


@user.command()
def show(
    user_id: UserId,
    item: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Say what the user did with this item; repeatable.")
    ] = None,
    file: Config = None,
    assignments: Set = None,
    brokers: Brokers = None,
    redis: Redis = None,
) -> None:
    """Print a user's state as JSON."""
    import asyncio

    import orjson

    from streams.config import load_settings
    from streams.user_admin import inspect

    settings = load_settings(file, assignments, brokers=brokers, redis=redis)
    print(
        orjson.dumps(asyncio.run(inspect(settings, user_id, item or [])), option=orjson.OPT_INDENT_2).decode()
    )


@user.command()
def forget(
    user_id: UserId,
    file: Config = None,
    assignments: Set = None,
    brokers: Brokers = None,
    redis: Redis = None,
) -> None:
    """Erase a user's state. Records that Kafka stamped before now will not bring it back."""
    import asyncio

    from streams import user_admin
    from streams.config import load_settings

    settings = load_settings(file, assignments, brokers=brokers, redis=redis)
    known = asyncio.run(user_admin.forget(settings, user_id))
    print("Forgotten." if known else "Nothing was stored for this user.")
