"""A simulation's messages as Kafka records."""

from collections import Counter
from typing import IO

import msgspec

from rerank.simulation.inprocess import Traffic
from schemas.generations import Generation, Passthrough
from schemas.messages import Item, Record
from schemas.settings import Settings
from streams.recordings import envelope_line
from streams.tuner.params import params_key


def key_of(message: Traffic) -> bytes | None:
    if isinstance(message, Generation | Passthrough):
        return params_key(message)
    name = message.item_id if isinstance(message, Item) else message.user_id
    return None if name is None else name.encode()


class Recorder:
    """A tap that writes what `feedloom record` would, on one partition a topic and in simulated time."""

    def __init__(self, file: IO[bytes], settings: Settings) -> None:
        self._file, self._settings = file, settings
        self._offsets = Counter[str]()

    def __call__(self, kind: str, message: Traffic, time: int) -> None:
        topic, value = self._settings.topic(kind), msgspec.json.encode(message)
        self._file.write(envelope_line(Record(topic, 0, self._offsets[kind], time, key_of(message), value)))
        self._offsets[kind] += 1
