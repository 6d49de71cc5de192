"""Every ranking decision, as pure code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rerank.diversity.arrays import dpp, mmr, ssd
    from rerank.inprocess import Engine
    from rerank.tuning.cem import CEM

__all__ = ["CEM", "Engine", "dpp", "mmr", "ssd"]

# Loaded on first use: the array functions must work beside an application's own `schemas` package.
_HOMES = {
    "CEM": "rerank.tuning.cem",
    "Engine": "rerank.inprocess",
    "dpp": "rerank.diversity.arrays",
    "mmr": "rerank.diversity.arrays",
    "ssd": "rerank.diversity.arrays",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rerank' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value
