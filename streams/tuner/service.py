"""The tuner: an agent that stores rewards, and beside it a loop that closes days and publishes."""

import asyncio
import logging

import msgspec
from aiokafka.errors import KafkaError

from rerank.days import Calendar
from rerank.tuning.clock import Clock
from rerank.tuning.entries import Entries
from rerank.tuning.state import State
from schemas.messages import Record
from schemas.rewards import Reward
from schemas.settings import Settings
from streams.kafka.agent import run_agent
from streams.kafka.group import Group, joined
from streams.kafka.outage import Outage
from streams.kafka.topics import ensure_topics
from streams.redis_link import RedisLink
from streams.service import together
from streams.tuner.params import ParamsTopic, params_topic
from streams.tuner.store import Store
from streams.tuner.watermark import POLL_SECONDS, tuners_group, watermark

BATCH_RECORDS = 8192
LOOK_USERS = 500_000

log = logging.getLogger(__name__)
_decode = msgspec.json.Decoder(Reward).decode


async def tune(settings: Settings) -> None:
    """Runs until it is cancelled."""
    await ensure_topics(settings)
    # Nobody waits for a reward, so batches can be large; days wait for commits, so those are frequent.
    pace = settings.worker.model_copy(update={"batch_records": BATCH_RECORDS, "commit_seconds": POLL_SECONDS})
    name = tuners_group(settings)
    async with (
        RedisLink.open(settings) as link,
        joined(settings.model_copy(update={"worker": pace}), name, [settings.topic("rewards")]) as group,
    ):
        store = Store(settings, link)

        async def handle(records: list[Record], _: Group) -> None:
            await store.keep(entries_of(records, settings))

        await together(run_agent(name, group, handle), _decide(settings, store))


def entries_of(records: list[Record], settings: Settings) -> Entries:
    entries, skipped = Entries(settings.tuning), []
    for record in records:
        try:
            if record.value is not None:
                entries.add(_decode(record.value))
        except (ValueError, RecursionError) as error:
            skipped.append({"partition": record.partition, "offset": record.offset, "cause": str(error)})
    if skipped:
        log.warning("skipped unreadable rewards", extra={"count": len(skipped), "first": skipped[0]})
    return entries


async def _decide(settings: Settings, store: Store) -> None:
    outage = Outage("publish generations")
    async with watermark(settings) as progress, params_topic(settings) as params:
        async for time in progress.times():
            try:
                for profile in settings.tuning.profiles:
                    await _step(settings, store, params, profile, time)
            except KafkaError as error:
                await outage.endure(error)
            else:
                outage.end()


async def _step(
    settings: Settings, store: Store, params: ParamsTopic, profile: str, time: int | None
) -> None:
    # In this order, the topic is ahead of the state only when the state was lost.
    await params.catch_up()
    state, loaded = await store.load(profile)
    changed = params.recover(state)
    if time is not None:
        changed |= await _advance(state, settings, store, time)
    if not changed or await store.save(state, loaded):
        await params.mirror(state)


async def _advance(state: State, settings: Settings, store: Store, time: int) -> bool:
    clock, profile = Clock(state, settings), state.profile
    agenda = clock.agenda(
        time, await store.open_days(profile, state.settled, Calendar(settings.days).day(time))
    )
    if not agenda:
        return False
    sums = {day: await store.sums(profile, day) for day in agenda.closing}
    if agenda.look:
        sums[agenda.today] = await store.sums(profile, agenda.today, LOOK_USERS)
    known = len(state.withdrawals)
    await asyncio.to_thread(clock.carry_out, agenda, sums)
    if agenda.closing:
        log.info("closed days", extra={"profile": profile, "days": agenda.closing})
    for withdrawal in state.withdrawals[known:]:
        log.warning("withdrew a harmful arm", extra={"profile": profile} | msgspec.to_builtins(withdrawal))
    return True
