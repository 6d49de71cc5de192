"""The stored form of a user: 0xFEED, a format byte, an eight-byte checksum, then MessagePack in Zstandard."""

import msgspec
import zstandard
from msgspec import Struct
from xxhash import xxh3_64_digest

from rerank.state import Page, Tally, User
from schemas.settings.ranking import Memory

FORMAT = 1
_MAGIC = b"\xfe\xed"
_PREFIX = _MAGIC + bytes([FORMAT])
HEAD_BYTES = len(_PREFIX) + 8
"""The head changes with every write, so compare-and-set needs to compare nothing else."""


class Pending(Struct, array_like=True):
    """A record that is applied but may come again, as its offset is not committed, with its outputs."""

    source: int
    """Twice the partition, plus one for `events`."""
    offset: int
    checksum: int
    """Tells it from the record at the same offset of a topic that was made again."""
    page: Page | None = None
    tallies: list[Tally] | None = None


class Value(Struct, array_like=True):
    revision: int = 0
    forgotten_at: int = 0
    """Records from before this time leave no trace, so that a slow worker cannot bring the user back."""
    pending: list[Pending] = []
    user: User = msgspec.field(default_factory=User)


class Unreadable(Exception):
    """The bytes are damaged, or not ours."""


class NewerFormat(Exception):
    """A later release wrote the value."""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Value).decode
# What repeats in a value is mostly four bytes long, which the quick levels overlook unless told.
_QUICK = zstandard.ZstdCompressionParameters.from_level(-1, source_size=4096, min_match=4, hash_log=11)
_compress = zstandard.ZstdCompressor(compression_params=_QUICK).compress
_decompress = zstandard.ZstdDecompressor().decompress


def dump(value: Value) -> bytes:
    value.revision += 1
    body = _compress(_encode(value))
    return _PREFIX + xxh3_64_digest(body) + body


def load(stored: bytes | None) -> Value:
    if stored is None:
        return Value()
    body = stored[HEAD_BYTES:]
    if stored[:HEAD_BYTES] == _PREFIX + xxh3_64_digest(body):
        return _decode(_decompress(body))
    if stored.startswith(_MAGIC) and stored[len(_MAGIC) : len(_PREFIX)] > bytes([FORMAT]):
        raise NewerFormat
    raise Unreadable


def ttl_seconds(user: User, memory: Memory) -> int:
    return 86_400 * max(memory.idle_days, memory.hidden_days + 1 if user.hidden else 0)
