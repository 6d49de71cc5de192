"""`feedloom config`."""

from streams.cli.options import Brokers, Config, Redis, Set


def config(
    file: Config = None, assignments: Set = None, brokers: Brokers = None, redis: Redis = None
) -> None:
    """Print the settings in force as TOML, with secrets masked."""
    import tomli_w

    from streams.config import load_settings
    from streams.users import public_address

    settings = load_settings(file, assignments, brokers=brokers, redis=redis)
    shown = settings.model_dump(mode="json", exclude_none=True, by_alias=True)
    print(tomli_w.dumps(shown | {"redis": public_address(settings)}), end="")
