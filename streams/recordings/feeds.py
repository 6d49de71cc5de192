"""Reads a recorded feed, which another system may have written."""

import msgspec

from rerank.days import event_time
from schemas.decoding import decode_fields, decode_request
from schemas.errors import BadRecord
from schemas.fields import required_id
from schemas.messages import Feed, FeedItem, Id


class _Shown(msgspec.Struct):
    item_id: Id


class _Page(msgspec.Struct):
    items: list[_Shown]


def decode_feed(value: bytes | None, record_timestamp: int) -> Feed:
    """What was shown, to whom and when. The ids, time and context are a request's, and are read like them."""
    request = decode_request(value, scores_required=False)
    try:
        shown = msgspec.convert(decode_fields(value), _Page).items
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadRecord("invalid_field", f"not a feed: {error}") from None
    items = [FeedItem(required_id(one.item_id, "item_id"), rank, None) for rank, one in enumerate(shown, 1)]
    ts = event_time(request.ts, record_timestamp)
    return Feed(request.request_id, request.user_id, ts, items, context=request.context)
