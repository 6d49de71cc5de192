"""`feedloom config`."""

from typing import TYPE_CHECKING

from streams.cli.options import with_settings

if TYPE_CHECKING:
    from schemas.settings import Settings


@with_settings
def config(settings: "Settings") -> None:
    """Print the settings in force as TOML, with secrets masked."""
    import tomli_w

    from streams.redis_link import public_address

    shown = settings.model_dump(mode="json", exclude_none=True, by_alias=True)
    print(tomli_w.dumps(shown | {"redis": public_address(settings)}), end="")
