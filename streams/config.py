"""Settings from a file, the environment and the command line; each wins over the one before."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from pydantic import BaseModel, SecretStr, ValidationError

from schemas.settings import Settings, merged
from streams.errors import UserError


def load_settings(
    file: Path | None = None, assignments: Sequence[str] | None = None, **flags: Any
) -> Settings:
    """`flags` are top-level settings that have an option of their own; None means not given."""
    given = _read_file(file) if file else {}
    kinds = dict(leaves(Settings))
    flat_kinds = {key.replace(".", "_"): kind for key, kind in kinds.items()}  # Kafka's names have more dots.
    for key, text in [*_from_environment(kinds), *map(_split, assignments or ())]:
        change = _parse(text, flat_kinds.get(key.replace(".", "_")))
        for part in reversed(key.split(".")):
            change = {part: change}
        given = merged(given, change)
    given |= {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise UserError("; ".join(map(_explain, error.errors()))) from None


def leaves(section: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting's dotted name and type."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from leaves(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field.annotation


def _read_file(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(f"{file} is not valid UTF-8 TOML: {error}") from None


def _from_environment(kinds: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key in kinds:
        for separator in ("_", "__"):
            text = os.environ.get("FEEDLOOM_" + key.upper().replace(".", separator))
            # Kubernetes sets <SERVICE>_PORT=tcp://... for every service, whatever we call our settings.
            if text and not text.startswith("tcp://"):
                yield key, text


def _split(assignment: str) -> tuple[str, str]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise UserError("--set takes key=value, as in --set diversity.theta=0.5")
    return key.strip(), text.strip()


def _parse(text: str, kind: Any) -> Any:
    """Lists and tables are TOML. All else stays text, which the setting's own type then reads."""
    is_text = get_origin(kind) in (None, UnionType) and {str, SecretStr}.intersection((kind, *get_args(kind)))
    if text.startswith(("[", "{", '"', "'")) and not is_text:
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"value = {text}")["value"]
    if get_origin(kind) in (tuple, list):
        return [part.strip() for part in text.split(",") if part.strip()]
    return text


def _explain(error: Any) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"unknown setting {key}"
    message = error["msg"].removeprefix("Value error, ")
    return f"setting {key}: {message}" if key else str(message)
