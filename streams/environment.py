"""Which settings the `FEEDLOOM_*` variables name."""

import os
import re
from collections.abc import Iterator
from typing import Any

from schemas.settings import Settings
from schemas.settings.kinds import entry_kind, field_kinds

_PREFIX = "FEEDLOOM_"


def variables(given: dict[str, Any]) -> Iterator[tuple[list[str], str]]:
    """The path and text of each. `given` holds the names that a variable may be unable to spell."""
    spellings = {name.upper().replace("-", "_"): name for name in _names(given)}
    for variable, text in sorted(os.environ.items()):
        # Kubernetes sets <SERVICE>_PORT=tcp://... for every service, whatever we call our settings.
        if variable.startswith(_PREFIX) and text and not text.startswith("tcp://"):
            for path, kind in _readings(variable.removeprefix(_PREFIX), Settings, spellings):
                # FEEDLOOM_WORKER=3 is somebody else's variable, and no attempt at a whole section.
                if text.startswith("{") or not field_kinds(kind):
                    yield path, text
                    break


def _readings(rest: str, kind: Any, spellings: dict[str, str]) -> Iterator[tuple[list[str], Any]]:
    """Each path below `kind` that `rest` can stand for, with its type. An underscore may be a dot or not."""
    if not rest:
        yield [], kind
        return
    fields, entry = field_kinds(kind), entry_kind(kind)
    for gap in re.finditer("__|$" if entry and "__" in rest else "__?|$", rest):
        head, tail = rest[: gap.start()], rest[gap.end() :]
        if entry and head and "__" not in head:
            name, inner = spellings.get(head, head.lower() if head.isupper() else head), entry
        elif (name := head.lower().replace("__", "_")) in fields:
            inner = fields[name]
        else:
            continue
        for path, found in _readings(tail, inner, spellings):
            yield [name, *path], found


def _names(table: dict[str, Any]) -> Iterator[str]:
    for name, value in table.items():
        yield name
        if isinstance(value, dict):
            yield from _names(value)
