"""The type of the setting at any path, under named tables too."""

from collections.abc import Sequence
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from schemas.settings import Settings


def kind_at(path: Sequence[str], kind: Any = Settings) -> Any:
    """`str` for a path that names no setting; validation then names it."""
    if not path:
        return kind
    if entry := entry_kind(kind):
        return kind_at(path[1:], entry)
    fields = field_kinds(kind)
    if (joined := "_".join(path)) in fields:  # Kafka's names may have dots for underscores.
        return fields[joined]
    return kind_at(path[1:], fields.get(path[0], str))


def field_kinds(kind: Any) -> dict[str, Any]:
    """Of a section; empty for anything else."""
    return {name: field.annotation for name, field in getattr(kind, "model_fields", {}).items()}


def entry_kind(kind: Any) -> Any:
    """Of a table whose keys the user names; None for anything else."""
    return get_args(kind)[1] if get_origin(kind) is dict else None


def is_table(kind: Any) -> bool:
    return bool(field_kinds(kind) or entry_kind(kind))


def alternatives(kind: Any) -> list[Any]:
    """The members of a union, without their constraints."""
    if get_origin(kind) is Annotated:
        return alternatives(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [one for member in get_args(kind) for one in alternatives(member)]
    return [kind]
