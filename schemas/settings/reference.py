"""The table of settings in the manual. `python -m schemas.settings.reference` prints it."""

import json
from collections.abc import Iterator
from typing import get_args

from pydantic import BaseModel, SecretStr
from pydantic_core import to_jsonable_python

from schemas.settings import Settings


def rows(section: type[BaseModel] = Settings, prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        default = field.get_default(call_default_factory=True)
        if isinstance(default, BaseModel):
            yield from rows(type(default), f"{prefix}{name}.")
            continue
        if isinstance(default, SecretStr):
            default = default.get_secret_value()
        shown = "" if default in (None, (), {}) else f"`{json.dumps(to_jsonable_python(default))}`"
        meaning = " ".join((field.description or "").split())
        if choices := [f"`{choice}`" for choice in get_args(field.annotation) if isinstance(choice, str)]:
            meaning += f" One of {', '.join(choices)}."
        yield f"| `{prefix}{name}` | {shown} | {meaning} |"


if __name__ == "__main__":
    print(*rows(), sep="\n")
