"""Settings from a file, the environment and the command line; each wins over the one before."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from schemas.settings import Settings, merged
from schemas.settings.kinds import kind_at
from schemas.settings.text import parse
from streams.environment import variables
from streams.errors import UserError


def load_settings(
    file: Path | None = None, assignments: Sequence[str] | None = None, **flags: Any
) -> Settings:
    """`flags` are top-level settings that have an option of their own; None means not given."""
    given = _read_file(file) if file else {}
    for path, text in [*variables(given), *map(_split, assignments or ())]:
        try:
            change = parse(text, kind_at(path))
        except ValueError as error:
            raise UserError(f"setting {'.'.join(path)}: {error}") from None
        for part in reversed(path):
            change = {part: change}
        given = merged(given, change)
    given |= {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise UserError("; ".join(map(_explain, error.errors()))) from None


def _read_file(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(f"{file} is not valid UTF-8 TOML: {error}") from None


def _split(assignment: str) -> tuple[list[str], str]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise UserError("--set takes key=value, as in --set diversity.theta=0.5")
    return key.strip().split("."), text.strip()


def _explain(error: Any) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"unknown setting {key}"
    message = error["msg"].removeprefix("Value error, ")
    return f"setting {key}: {message}" if key else str(message)
