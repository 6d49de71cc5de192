"""The retry window: a repeated `request_id` gets its feed again, and a repeated `event_id` counts once.

Lists expire by the time of later lists and events by that of later events, so that one topic being
read ahead of the other changes nothing.
"""

import struct
import zlib
from array import array
from itertools import count

import msgspec

from rerank.hashing import key
from rerank.ranking import Ranked
from rerank.state import Page, User
from schemas.messages import Candidate, Feed, FeedItem, Request
from schemas.settings import DEFAULT_PROFILE
from schemas.settings.ranking import Memory

_EVENT = struct.Struct("<6sI")  # Part of the id's key, and the time in seconds.
_COPIES_BYTES = 128 * 1024
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(tuple[list[str], list[float | None], bytes]).decode


def fill(page: Page, request: Request, ranked: Ranked, explanation: bytes) -> Feed:
    """Write the picks on a new page, and return its feed."""
    picks, sent = ranked.picks.tolist(), request.candidates or []
    ids, scores = _columns([ranked.candidates[i] for i in picks])
    if None in scores:
        predicted = ranked.given[ranked.picks].tolist()
        scores = [other if own is None else own for own, other in zip(scores, predicted, strict=True)]
    elif ranked.candidates is sent and not explanation:
        page.picks = bytes(picks) if len(sent) <= 256 else array("H", picks).tobytes()
    page.copy = _pack((ids, scores, explanation and zlib.compress(explanation)))
    return _feed(request, page, ids, scores, explanation)


def slim(page: Page) -> Page:
    """Without the copy, where the same request would be enough to render it."""
    return page if page.picks is None or page.copy is None else msgspec.structs.replace(page, copy=None)


def render(request: Request, page: Page) -> Feed:
    if page.copy is not None:
        ids, scores, explanation = _unpack(page.copy)
        return _feed(request, page, ids, scores, explanation and zlib.decompress(explanation))
    candidates, packed = request.candidates or [], page.picks or b""
    picked = [candidates[i] for i in (packed if len(candidates) <= 256 else array("H", packed))]
    return _feed(request, page, *_columns(picked), b"")


def _columns(picked: list[Candidate]) -> tuple[list[str], list[float | None]]:
    return [candidate.item_id for candidate in picked], [candidate.score for candidate in picked]


def _feed(
    request: Request, page: Page, ids: list[str], scores: list[float | None], explanation: bytes
) -> Feed:
    feed = Feed(
        request.request_id,
        request.user_id,
        page.ts,
        list(map(FeedItem, ids, count(1), scores)),
        f"{page.settings:08x}",
        page.profile or DEFAULT_PROFILE,
        page.generation,
        page.arm,
    )
    feed.context = request.context
    if explanation:
        feed.explanation = msgspec.Raw(explanation)
    return feed


def earlier_page(user: User, request: int, digest: int, ts: int, memory: Memory) -> Page | None:
    """Only the newest page is kept whole, so an older one serves only the list that it was made from."""
    for page in reversed(user.pages):
        if page.request == request and abs(ts - page.ts) <= memory.retry_seconds * 1000:
            return page if page.copy is not None or page.digest == digest else None
    return None


def keep_page(user: User, page: Page, time: int, memory: Memory) -> None:
    pages, oldest = user.pages, time - memory.retry_seconds * 1000
    if pages:
        pages[-1] = slim(pages[-1])
    pages.append(page)
    while len(pages) > memory.retry_lists or (len(pages) > 1 and pages[0].ts < oldest):
        del pages[0]
    if page.picks is None:
        while len(pages) > 1 and sum(len(kept.copy or b"") for kept in pages) > _COPIES_BYTES:
            del pages[0]


def profile_of(user: User, request_id: str) -> str | None:
    wanted = key(request_id)
    return next((page.profile or DEFAULT_PROFILE for page in user.pages if page.request == wanted), None)


def is_repeated_event(user: User, event_id: str, time: int, memory: Memory) -> bool:
    """A new id is remembered."""
    kept, seconds = user.event_ids, time // 1000 % 2**32
    mark = key(event_id).to_bytes(8, "little")[:6]
    at = kept.rfind(mark)
    if at % _EVENT.size == 0 and abs(seconds - _EVENT.unpack_from(kept, at)[1]) <= memory.retry_seconds:
        return True
    start = max(0, len(kept) - (memory.retry_events - 1) * _EVENT.size)
    while start < len(kept) and _EVENT.unpack_from(kept, start)[1] < seconds - memory.retry_seconds:
        start += _EVENT.size
    user.event_ids = kept[start:] + _EVENT.pack(mark, seconds)
    return False
