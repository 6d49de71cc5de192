"""Turns one piece of a recording into a record of a known kind."""

from schemas.errors import BadRecord
from schemas.messages import Record
from schemas.settings import TOPIC_KINDS, Settings, TopicKind
from streams.recordings import envelopes
from streams.recordings.envelopes import UNKNOWN
from streams.recordings.fields import Fields, glance

Parsed = tuple[TopicKind, Record, int | None]
"""The kind, the record, and the message's own `ts`."""

_BY_LAST_PART: dict[str, TopicKind] = {kind: kind for kind in TOPIC_KINDS}
_NO_FIELDS = Fields()


class Parser:
    def __init__(self, settings: Settings) -> None:
        self._topics = {kind: settings.topic(kind) for kind in TOPIC_KINDS}
        self._configured: dict[str, TopicKind] = {topic: kind for kind, topic in self._topics.items()}
        self._last_seen: dict[str, TopicKind] = {}

    def parse(self, piece: bytes, position: int) -> Parsed | None:
        """None for a line that holds nothing. `position` stands in for a missing offset."""
        if not piece.startswith(b"{"):
            if record := envelopes.from_console(piece):
                return self._open(record, position)
            if envelopes.is_chatter(piece):
                return None
        fields = glance(piece)
        if fields.is_envelope():
            return self._open(envelopes.from_json(fields), position)
        kind = _kind_of(fields)
        return (
            kind,
            Record(self._topics[kind], 0, position, UNKNOWN, _key(kind, fields), piece),
            fields.time(),
        )

    def _open(self, record: Record, position: int) -> Parsed:
        kind = self._configured.get(record.topic) or _BY_LAST_PART.get(record.topic.rpartition(".")[2])
        fields = _NO_FIELDS
        if record.value is None:
            if kind is None and record.key is None:
                raise BadRecord("empty", "the record has neither key nor value")
            kind = kind or self._last_seen.get(record.topic, "items")
        elif kind is None:
            fields = glance(record.value)
            kind = self._last_seen[record.topic] = _kind_of(fields)
        elif kind != "dead-letters":
            try:
                fields = glance(record.value)
            except BadRecord:
                fields = _NO_FIELDS  # It was in the topic like this, and stays so. Decoding reports it.
        if record.key is None and (kind == "items" or not record.topic):
            record.key = _key(kind, fields)
        record.topic = record.topic or self._topics[kind]
        if record.offset == UNKNOWN:
            record.offset = position
        return kind, record, fields.time()


def _kind_of(fields: Fields) -> TopicKind:
    kind = fields.kind()
    if kind is None:
        raise BadRecord("unknown_kind", "it has no `candidates` (a list) and no `item_id` (an item or event)")
    return kind


def _key(kind: TopicKind, fields: Fields) -> bytes | None:
    identity = fields.item_id if kind == "items" else fields.user_id
    if type(identity) is str:
        return identity.encode(errors="replace") or None
    return None if identity is None else str(identity).encode(errors="replace")
