"""`feedloom user show` and `feedloom user forget`."""

from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.options import with_settings

if TYPE_CHECKING:
    from schemas.settings import Settings

user = typer.Typer(help="Inspect or forget what is remembered about one user.", no_args_is_help=True)
UserId = Annotated[str, typer.Argument(metavar="USER_ID")]


@user.command()
@with_settings
def show(
    settings: "Settings",
    user_id: UserId,
    item: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Say what the user did with this item; repeatable.")
    ] = None,
) -> None:
    """Print a user's state as JSON."""
    import asyncio

    import orjson

    from streams.user_admin import inspect

    print(
        orjson.dumps(asyncio.run(inspect(settings, user_id, item or [])), option=orjson.OPT_INDENT_2).decode()
    )


@user.command()
@with_settings
def forget(settings: "Settings", user_id: UserId) -> None:
    """Erase a user's state. Records that Kafka stamped before now will not bring it back."""
    import asyncio

    from streams import user_admin

    known = asyncio.run(user_admin.forget(settings, user_id))
    print("Forgotten." if known else "Nothing was stored for this user.")
