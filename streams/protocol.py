"""How each record changes its user once, whichever worker gets it and however often.

1. Read the batch's users in one round trip.
2. Run the engine. Keep each record's outputs in the user's value until its offset is committed.
3. Write each user by compare-and-set, in one round trip. On a conflict, read that user again and redo.
4. Produce the outputs and wait for the broker (`streams.kafka.agent`).
5. Acknowledge the inputs. A record that comes again changes nothing, and sends its kept outputs again.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Protocol

from rerank.world import World
from schemas.decoding import peek_user
from schemas.errors import BadRecord
from schemas.messages import Event, Record
from streams.drafts import Batch, Drafter, Input
from streams.outputs import Outputs
from streams.user_values import Unreadable
from streams.users import Users, Write

_LOGGED_TYPES = 100

Owner = tuple[bytes, str | None]
"""The key of a stored value, and its user if it has one."""

log = logging.getLogger(__name__)


class Group(Protocol):
    @property
    def committed(self) -> Mapping[tuple[str, int], int]: ...
    async def confirm(self) -> None: ...


class Processor:
    """Steps 1 to 3."""

    def __init__(self, world: World, users: Users, size_limits: Mapping[str, int] | None = None) -> None:
        """`size_limits` holds the largest value that each output topic takes."""
        self._world = world
        self._users = users
        self._outputs = Outputs(world.settings)
        self._drafter = Drafter(world, self._outputs, size_limits or {})
        self._lists = world.settings.topic("candidates")
        self._unknown_types: set[str] = set()

    async def process(self, records: Sequence[Record], group: Group) -> Batch:
        batch = Batch()
        waiting = self._by_user(records, batch)
        lost_rounds = 0
        while waiting:
            stored = await self._users.read([key for key, _ in waiting])
            # Only while we own its partition is a record that its user does not remember surely new.
            await group.confirm()
            drafts, writes = [], []
            for ((key, user_id), inputs), before in zip(waiting.items(), stored, strict=True):
                if lost_rounds > 1:  # Or a long run could lose to another worker's single clicks for ever.
                    inputs = inputs[: max(1, len(inputs) >> lost_rounds)]
                try:
                    draft, after = self._drafter.draft(user_id, inputs, before, group.committed)
                except Unreadable:
                    await self._users.set_aside(key, before or b"")
                    draft, after = self._drafter.draft(user_id, inputs, None, group.committed)
                    draft.notes.append("unreadable")
                drafts.append(((key, user_id), len(inputs), draft))
                if after:
                    writes.append(Write(key, before, *after))
            refused = await self._users.write(writes)
            for owner, done, draft in drafts:
                if owner[0] in refused:
                    batch.notes.append("conflict")
                    continue
                batch.extend(draft)
                if rest := waiting.pop(owner)[done:]:
                    waiting[owner] = rest
            lost_rounds = lost_rounds + 1 if refused else max(0, lost_rounds - 2)
        self._world.learn(batch.feeds)
        return batch

    def _by_user(self, records: Sequence[Record], batch: Batch) -> dict[Owner, list[Input]]:
        waiting: defaultdict[Owner, list[Input]] = defaultdict(list)
        for record in records:
            try:
                if record.topic == self._lists:
                    waiting[self._owner_of_list(record)].append(Input(record))
                elif self._matters(event := self._world.read_event(record.value), batch):
                    waiting[self._users.key(event.user_id), event.user_id].append(Input(record, event))
            except BadRecord as problem:
                batch.refuse(self._outputs, record, problem)
        return dict(waiting)

    def _owner_of_list(self, record: Record) -> Owner:
        user_id = peek_user(record.value)
        if user_id is None:
            request = self._world.read_request(record.value, [])
            if (user_id := request.user_id) is None:
                return self._users.anonymous_key(request.request_id), None
        return self._users.key(user_id), user_id

    def _matters(self, event: Event, batch: Batch) -> bool:
        reason = self._world.why_ignored(event)
        if reason is None:
            return True
        batch.notes.append(reason)
        name = str(event.type)[:100]
        if reason == "unknown_event" and len(self._unknown_types) < _LOGGED_TYPES:  # noqa: SIM102
            if name not in self._unknown_types:
                self._unknown_types.add(name)
                log.warning("ignoring events of an unknown type; see events.types", extra={"type": name})
        return False
