"""Step 2 of the protocol: one user's records and stored value in, their outputs and next value out."""

import time
import zlib
from collections.abc import Mapping, Sequence

from msgspec import Struct

from rerank.days import event_time
from rerank.engine import Outcome, step
from rerank.ranking import Ranked, Summary
from rerank.repeats import profile_of, render, slim
from rerank.rewards import newest, reward_of
from rerank.state import Tally, User
from rerank.world import World
from schemas.errors import BadRecord
from schemas.fields import SECONDS_BELOW
from schemas.messages import Event, Record, Request
from streams import user_values
from streams.outputs import Output, Outputs
from streams.user_values import NewerFormat, Pending, Value

PENDING_CAP = 64
SAMPLE_EVERY = 256


class Input(Struct, gc=False):
    record: Record
    event: Event | None = None
    """None for a list. That is decoded only when its turn comes, so that it stays in the CPU's cache."""
    refusal: BadRecord | None = None


class Batch(Struct):
    outputs: list[Output] = []
    feeds: list[Summary] = []
    samples: list[Ranked] = []
    """One feed in `SAMPLE_EVERY`, whole, for the metrics that are costly."""
    causes: list[str] = []
    """Of the dead letters."""
    notes: list[str] = []
    """conflict, redelivered, retry, expired, unreadable, newer_format, foreign_event or unknown_event."""
    commit_now: bool = False
    """A user's pending records have reached the cap."""

    def extend(self, other: "Batch") -> None:
        self.outputs += other.outputs
        self.feeds += other.feeds
        self.samples += other.samples
        self.causes += other.causes
        self.notes += other.notes
        self.commit_now |= other.commit_now

    def refuse(self, outputs: Outputs, record: Record, problem: BadRecord) -> None:
        self.causes.append(problem.cause)
        self.outputs += outputs.refusal(record, problem)


class _Refused(Exception):
    """An input was refused after the engine had run, so the draft must start again."""


class Drafter:
    def __init__(self, world: World, outputs: Outputs, size_limits: Mapping[str, int]) -> None:
        self._world = world
        self._outputs = outputs
        self._size_limits = size_limits
        self._ranked = 0
        self._memory = world.settings.memory
        self._topics = (world.settings.topic("candidates"), world.settings.topic("events"))

    def draft(
        self,
        user_id: str | None,
        inputs: Sequence[Input],
        stored: bytes | None,
        committed: Mapping[tuple[str, int], int],
    ) -> tuple[Batch, tuple[bytes, int] | None]:
        """The outputs, and the value to write with its TTL. Nothing counts until that is written."""
        while True:
            try:
                value = user_values.load(stored)
            except NewerFormat:
                return self._without_memory(user_id, inputs), None
            value.pending = [
                entry
                for entry in value.pending
                if entry.offset >= committed.get((self._topics[entry.source & 1], entry.source >> 1), 0)
            ]
            known = len(value.pending)
            try:
                draft = self._apply(user_id, inputs, value)
            except _Refused:
                continue
            draft.commit_now = len(value.pending) >= PENDING_CAP
            if len(value.pending) == known:
                return draft, None
            if user_id is None:
                return draft, (user_values.dump(value), self._memory.retry_seconds)
            return draft, (user_values.dump(value), user_values.ttl_seconds(value.user, self._memory))

    def _apply(self, user_id: str | None, inputs: Sequence[Input], value: Value) -> Batch:
        draft = Batch()
        applied = {(entry.source, entry.offset, entry.checksum): entry for entry in value.pending}
        changed: list[Tally] = []
        resent: list[Tally] = []
        for given in inputs:
            record, message = given.record, self._message(user_id, given, draft)
            if message is None:
                continue
            stamp = _stamped(record)
            place = (2 * record.partition + (message is given.event), record.offset, _checksum(record))
            if kept := applied.get(place):
                draft.notes.append("redelivered")
                resent += kept.tallies or ()
                if kept.page and isinstance(message, Request):
                    draft.outputs.append(self._outputs.feed(record, message, render(message, kept.page)))
            elif isinstance(message, Request) and _expired(message, stamp, value.user):
                draft.notes.append("expired")
                draft.outputs.append(self._outputs.error(record, message, "expired"))
            else:
                forgotten = 0 < value.forgotten_at >= stamp
                outcome = self._run(given, message, stamp, User() if forgotten else value.user, draft)
                # A repeat may be of another list than its page's, and then needs the copy.
                page = outcome.page if outcome.repeated or not outcome.page else slim(outcome.page)
                value.pending.append(Pending(*place, page))
                if not forgotten:
                    changed += outcome.tallies
        if changed:
            # Totals are cumulative, so one reward covers the whole run, and its last record keeps it.
            value.pending[-1].tallies = newest(changed)
        for tally in newest(resent + changed):
            draft.outputs.append(self._outputs.reward(reward_of(str(user_id), tally)))
        return draft

    def _message(self, user_id: str | None, given: Input, draft: Batch) -> Request | Event | None:
        """None for a record that is refused."""
        record = given.record
        problems: list[BadRecord] = []
        try:
            if given.refusal:
                raise given.refusal
            if given.event:
                return given.event
            request = self._world.read_request(record.value, problems)
            if request.user_id != user_id:
                raise BadRecord("invalid_field", "`user_id` is given twice")
            self._outputs.check_reply_topic(request)
        except BadRecord as problem:
            draft.refuse(self._outputs, record, problem)
            return None
        if problems:
            draft.refuse(self._outputs, record, BadRecord.of_parts(problems))
        return request

    def _run(self, given: Input, message: Request | Event, stamp: int, user: User, draft: Batch) -> Outcome:
        outcome = step(self._world, user, message, stamp)
        if outcome.feed and isinstance(message, Request):
            output = self._outputs.feed(given.record, message, outcome.feed)
            size = len(output.value or b"")
            if size > (limit := self._size_limits.get(output.topic, size)):
                given.refusal = BadRecord("too_large", f"a feed of {size:,} bytes, where {limit:,} fit")
                raise _Refused
            draft.outputs.append(output)
        if outcome.repeated:
            draft.notes.append("retry")
        if outcome.ranked:
            draft.feeds.append(Summary.of(outcome.ranked))
            if not self._ranked % SAMPLE_EVERY:
                draft.samples.append(outcome.ranked)
            self._ranked += 1
        return outcome

    def _without_memory(self, user_id: str | None, inputs: Sequence[Input]) -> Batch:
        """Lists are served with no history. Events wait among the dead letters for a newer worker."""
        for given in inputs:
            if given.event:
                given.refusal = BadRecord("newer_format", "a later release wrote this user's value")
        draft = Batch(notes=["newer_format"])
        for given in inputs:
            try:
                draft.extend(self._apply(user_id, [given], Value(forgotten_at=2**63 - 1)))
            except _Refused:
                draft.extend(self._apply(user_id, [given], Value()))
        return draft


def _stamped(record: Record) -> int:
    """Producers set Kafka's timestamp too, so it can be as wild as a `ts`, or missing."""
    return event_time(record.timestamp if record.timestamp > 0 else None, time.time_ns() // 1_000_000)


def _checksum(record: Record) -> int:
    value = record.value or b""
    return zlib.crc32(value[:256], (record.timestamp + len(value)) & 0xFFFFFFFF)


def _expired(request: Request, stamp: int, user: User) -> bool:
    """A deadline is a time, or a number of milliseconds after the request's own. A repeat has none."""
    deadline = request.deadline_ms
    if deadline is None or profile_of(user, request.request_id):
        return False
    if deadline < SECONDS_BELOW:
        deadline += event_time(request.ts, stamp)
    return time.time() * 1000 > deadline
