"""What operators can change. None of it needs a running tuner."""

from collections.abc import Callable

from aiokafka.errors import KafkaError

from rerank.tuning.controls import Refused
from rerank.tuning.state import State
from schemas.generations import PARAMS_FORMAT, Passthrough
from schemas.settings import Settings
from streams.errors import UserError
from streams.kafka.topics import ensure_topics
from streams.redis_link import RedisLink
from streams.tuner.params import params_exist, params_topic
from streams.tuner.store import Store, read_state


async def operate(settings: Settings, profile: str, change: Callable[[State], None]) -> State:
    """Applies one of `rerank.tuning.controls`, and returns once the result is on `params`."""
    if not await params_exist(settings):
        state = await read_state(settings, profile)
        if not (state.setup or state.generations):
            raise never_tuned(settings, profile)
        await ensure_topics(settings, ["params"])
    async with RedisLink.open(settings, patient=False) as link, params_topic(settings) as params:
        store = Store(settings, link)
        while True:
            await params.catch_up()
            state, loaded = await store.load(profile)
            if not params.recover(state) and not loaded:
                raise never_tuned(settings, profile)
            try:
                change(state)
            except Refused as refusal:
                raise UserError(str(refusal)) from None
            if await store.save(state, loaded):
                break
        try:
            await params.mirror(state)
        except KafkaError as error:
            raise UserError(f"the change is saved but not yet published; run this again: {error}") from None
    return state


async def switch_passthrough(settings: Settings, on: bool) -> None:
    if not await params_exist(settings):
        raise UserError(
            f"there is no topic {settings.topic('params')}, so no worker reads it; check the namespace"
        )
    async with params_topic(settings) as params:
        try:
            await params.send(Passthrough(PARAMS_FORMAT, on))
        except KafkaError as error:
            raise UserError(f"cannot write to {settings.topic('params')}: {error}") from None


def never_tuned(settings: Settings, profile: str) -> UserError:
    return UserError(f"the profile {profile!r} has not been tuned in the namespace {settings.namespace!r}")
