"""Reads a setting's value from a line of text, by the setting's type."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args, get_origin

from pydantic import SecretStr

from schemas.settings.kinds import alternatives, is_table

_QUOTES = ('"', "'")
_OPENINGS = ("[", "{", *_QUOTES)
_NOT_A_LABEL = re.compile(r"true|false|-?(0|[1-9][0-9]*)\.[0-9]+")


def parse(text: str, kind: Any) -> Any:
    """TOML, except that text needs no quotes, a list no brackets, and a secret is taken as it stands."""
    kinds = alternatives(kind)
    if SecretStr in kinds:
        return text
    if get_origin(kinds[0]) is tuple:
        return _list(text, alternatives(get_args(kinds[0])[0]))
    if text.startswith(_QUOTES) or is_table(kind) or kinds[0] in (int, float, bool):
        with suppress(tomllib.TOMLDecodeError):
            return _toml(text)
    return text


def _list(text: str, kinds: Sequence[Any]) -> Any:
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if parts and not any(part.startswith(_OPENINGS) for part in parts):
        # An attribute may be a flag or a number as well as text.
        return [_toml(part) if bool in kinds and _NOT_A_LABEL.fullmatch(part) else part for part in parts]
    if parts:
        with suppress(tomllib.TOMLDecodeError):
            return _toml(text if parts[0].startswith("[") else f"[{text}]")
    # Read as text, `[a,b]` would make a rule that matches nothing.
    raise ValueError('write a list as a,b or as TOML, such as ["a", "b"] or []')


def _toml(text: str) -> Any:
    return tomllib.loads(f"value = {text}")["value"]
