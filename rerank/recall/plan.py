"""What one profile asks of recall."""

from typing import NamedTuple

from schemas.settings.recall import Recall
from schemas.settings.rules import Block


class Scope(NamedTuple):
    """Items of these types, or of any if none is named, that no block matches."""

    types: frozenset[str]
    blocks: dict[str, Block]


class Plan:
    def __init__(self, settings: Recall, blocks: dict[str, Block] | None = None) -> None:
        self.settings = settings
        enabled = {name: block for name, block in (blocks or {}).items() if block.enabled}
        self.scope = Scope(frozenset(settings.types), enabled)
