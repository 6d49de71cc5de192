"""The records that a worker produces: feeds, error replies, rewards and dead letters."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from rerank.days import event_time
from schemas.decoding import decode_return_address
from schemas.errors import BadRecord
from schemas.messages import Feed, Record, Request
from schemas.rewards import Reward
from schemas.settings import Settings

_TRACE_HEADERS = ("traceparent", "tracestate")
_encode = msgspec.json.Encoder().encode


class Output(Struct, gc=False):
    topic: str
    key: bytes | None
    value: bytes | None
    partition: int | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()


class Outputs:
    def __init__(self, settings: Settings) -> None:
        self._lists = settings.topic("candidates")
        self._feeds = settings.topic("feeds")
        self._rewards = settings.topic("rewards")
        self._dead_letters = settings.topic("dead-letters")
        self._replies = frozenset(settings.topics.replies)

    def check_reply_topic(self, request: Request) -> None:
        if request.reply_topic is not None and request.reply_topic not in self._replies:
            raise BadRecord("reply_topic", f"{request.reply_topic!r} is not in the setting topics.replies")

    def feed(self, record: Record, request: Request, feed: Feed) -> Output:
        key = None if feed.user_id is None else feed.user_id.encode()
        output = Output(self._feeds, key, _encode(feed))
        if request.reply_topic is not None:
            output.topic, output.partition = request.reply_topic, request.reply_partition
        if record.headers:
            output.headers = trace_headers(record)
        return output

    def error(self, record: Record, request: Request, error: str) -> Output:
        ts = event_time(request.ts, record.timestamp)
        feed = Feed(request.request_id, request.user_id, ts, [], context=request.context, error=error)
        return self.feed(record, request, feed)

    def refusal(self, record: Record, problem: BadRecord) -> list[Output]:
        """A dead letter, and an error reply if someone is waiting for a feed that will not come."""
        outputs = [self.dead_letter(record, problem)]
        if self._replies and record.topic == self._lists and not problem.served:
            request = decode_return_address(record.value)
            if request and request.reply_topic in self._replies:
                if problem.cause == "too_large":  # The reply itself must fit.
                    request.context = msgspec.UNSET
                outputs.append(self.error(record, request, str(problem)))
        return outputs

    def reward(self, reward: Reward) -> Output:
        return Output(self._rewards, reward.user_id.encode(), _encode(reward))

    def dead_letter(self, record: Record, problem: BadRecord) -> Output:
        fields = {
            "cause": problem.cause,
            "detail": problem.detail,
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "timestamp": record.timestamp,
        } | ({"served": "true"} if problem.served else {})
        headers = trace_headers(record)
        headers += [(name, str(value).encode()) for name, value in fields.items()]
        return Output(self._dead_letters, record.key, record.value, None, headers)


def trace_headers(record: Record) -> list[tuple[str, bytes | None]]:
    return [header for header in record.headers if header[0] in _TRACE_HEADERS]
