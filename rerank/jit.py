"""The one numba decorator. Its cache on disk is the only I/O in this package."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

_OWN_IMPORT = re.compile(r"^from (rerank[\w.]*) import", re.MULTILINE)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile on first call, and cache outside the installation, which may be read-only."""

    def compile_lazily(function: Function) -> Function:
        compiled = numba.njit(**{"error_model": "numpy", **options})(function)
        root = _cache_root()
        if root and not numba.config.DISABLE_JIT:
            configured = numba.config.CACHE_DIR
            numba.config.CACHE_DIR = str(root / _source_hash(function.__module__))
            try:
                compiled.enable_caching()
            finally:
                numba.config.CACHE_DIR = configured
        return cast(Function, compiled)

    return compile_lazily(function) if function else compile_lazily


@cache
def _source_hash(module: str) -> str:
    """Covers what the module imports from this package: numba alone misses edits to other files."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and name in sys.modules:
            sources[name] = Path(str(sys.modules[name].__file__)).read_text("utf-8")
            waiting += _OWN_IMPORT.findall(sources[name])
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]


@cache
def _cache_root() -> Path | None:
    preferred = Path(numba.config.CACHE_DIR or platformdirs.user_cache_path("feedloom") / "kernels")
    with suppress(OSError):
        preferred.mkdir(parents=True, exist_ok=True)
        if os.access(preferred, os.W_OK):
            return preferred
    with suppress(OSError):
        spare = Path(tempfile.gettempdir()) / f"feedloom-kernels-{os.getuid()}"
        spare.mkdir(mode=0o700, exist_ok=True)
        # The cache is executable code, so never trust a folder that someone else made.
        if spare.lstat().st_uid == os.getuid():
            return spare
    return None
