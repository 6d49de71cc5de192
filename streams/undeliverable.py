"""What becomes of an output that Kafka can never take, so that it holds up nothing behind it."""

import time

from schemas.errors import BadRecord
from schemas.messages import Record
from schemas.settings import Settings
from streams.kafka.sender import Sendable
from streams.metrics import Metrics
from streams.outputs import Output, Outputs


class Undeliverable:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._dead_letters = settings.topic("dead-letters")
        self._replies = set(settings.topics.replies)
        self._outputs = Outputs(settings)
        self._metrics = metrics

    def __call__(self, output: Sendable, cause: str) -> Output | None:
        if output.topic == self._dead_letters:
            return _shortened(output) if cause == "too_large" else None
        if cause == "too_large":
            detail = f"this output is too large for {output.topic}"
        elif cause == "no_key":
            detail = f"{output.topic} is compacted, and this output has no key"
        elif output.topic in self._replies and output.partition is not None:
            detail = f"{output.topic} has no partition {output.partition}"
        elif output.topic in self._replies:
            detail = f"{output.topic} does not exist"
        else:
            return None  # One of our own topics is missing, which is an outage.
        self._metrics.count_dead_letters(["undeliverable"])
        now = int(time.time() * 1000)
        record = Record(output.topic, -1, -1, now, output.key, output.value, output.headers)
        return self._outputs.dead_letter(record, BadRecord("undeliverable", detail))


def _shortened(letter: Sendable) -> Output | None:
    """Halves the largest part. The headers still say where the whole record can be read."""
    headers = dict(letter.headers)
    headers.setdefault("truncated", str(len(letter.value or b"")).encode())
    parts = {"key": letter.key, "value": letter.value, **headers}
    name = max(
        ("key", "value", "detail", "traceparent", "tracestate"), key=lambda name: len(parts.get(name) or b"")
    )
    if not (largest := parts[name]):
        return None
    parts[name] = largest[: len(largest) // 2]
    return Output(letter.topic, parts.pop("key"), parts.pop("value"), None, list(parts.items()))
