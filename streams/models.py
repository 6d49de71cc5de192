"""Model files, and the watcher that swaps one under a running worker.

A file is a NumPy `.npz` archive of plain arrays, one of which is a JSON header. It holds no pickle, and the
archive's checksums show damage.
"""

import logging
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rerank.items import describe
from rerank.learning.ranking.encoding import ENTRY, KNOTS, Encoder
from rerank.learning.ranking.features import Layout
from rerank.learning.ranking.model import RankingModel
from rerank.learning.ranking.network import Architecture
from schemas.messages import Item
from streams.errors import UserError
from streams.files import replacing

VERSION = 1
"""Raise it with any change to the features, their encoding or the forward pass."""

_ENTRY_FIELDS = ("key", "counts", "embedding")
_WEIGHT = "weights."

log = logging.getLogger(__name__)


class _Versioned(msgspec.Struct):
    version: int


class _Header(_Versioned):
    architecture: Architecture
    layout: Layout


def save(model: RankingModel, path: Path) -> None:
    """Replace `path` in one step, so that a reader meets the old model or the new one, whole."""
    header = msgspec.json.encode(_Header(VERSION, model.architecture, model.layout))
    arrays: dict[str, Any] = {
        "header": np.frombuffer(header, np.uint8),
        "totals": model.encoder.totals,
        "knots": model.encoder.knots,
        "calibration": model.calibration,
        **{name: model.encoder.entries[name] for name in _ENTRY_FIELDS},
        **{_WEIGHT + name: weight for name, weight in model.weights.items()},
    }
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)


def load(path: Path) -> RankingModel:
    """A model that has scored one list, so that it is known to work and its kernels are ready."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"cannot read the model {path}: {error.strerror}") from None
    try:
        with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            version = msgspec.json.decode(archive["header"].tobytes(), type=_Versioned).version
            if version == VERSION:
                return _checked(_assemble(dict(archive)))
    except Exception as error:  # Zip, zlib, NumPy and msgspec each fail in ways of their own.
        raise UserError(f"{path} is damaged, or is not a model from `feedloom train`: {error}") from None
    remedy = "upgrade feedloom" if version > VERSION else "train it again"
    raise UserError(f"{path} has model format {version}, and this feedloom reads {VERSION}; {remedy}")


def _assemble(arrays: dict[str, Any]) -> RankingModel:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("it holds a number that is not finite")
    header = msgspec.json.decode(arrays["header"].tobytes(), type=_Header)
    entries = np.zeros(len(arrays["key"]), ENTRY)
    for name in _ENTRY_FIELDS:
        entries[name] = arrays[name]
    weights = {
        name.removeprefix(_WEIGHT): array for name, array in arrays.items() if name.startswith(_WEIGHT)
    }
    if not 0 <= entries["embedding"].min() <= entries["embedding"].max() < len(weights["embeddings"]):
        raise ValueError("its keys and embeddings do not match")
    if arrays["knots"].shape != (2 + len(header.layout.amounts), KNOTS):  # A kernel would read past them.
        raise ValueError("its numbers and quantiles do not match")
    encoder = Encoder(entries, arrays["totals"], arrays["knots"])
    return RankingModel(header.architecture, header.layout, encoder, weights, arrays["calibration"])


def _checked(model: RankingModel) -> RankingModel:
    items, numbers = describe([Item("trial")]), np.zeros(1)
    if not np.isfinite(model.predict(items, items, "trial", 0, None, numbers, numbers)).all():
        raise ValueError("its predictions are not finite")
    return model


class ModelWatcher:
    """Holds the last good model at `path`. With none to fall back on, a bad first file raises."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.refused = 0
        """How many times the file has changed into something unusable."""
        self._stamp = self._look()
        self.model = load(path)

    def poll(self) -> bool:
        """Whether `model` has just been replaced. It blocks while loading, so call it in a thread."""
        # Looking before loading means that a change during the load is noticed next time.
        stamp = self._look()
        if stamp == self._stamp:
            return False
        self._stamp = stamp
        try:
            self.model = load(self.path)
        except UserError as error:
            self.refused += 1
            log.error("keeping model %s: %s", self.model.id, error)
            return False
        log.info("now serving model %s from %s", self.model.id, self.path)
        return True

    def _look(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
