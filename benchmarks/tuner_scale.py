"""What the tuner costs for each reward and each user, on real servers: `python -m benchmarks.tuner_scale`."""

import argparse
import asyncio
import time
import uuid
from contextlib import suppress

import msgspec
import numpy as np
import uvloop
from aiokafka.errors import KafkaError

from benchmarks.paired import print_table
from schemas.rewards import REWARD_FORMAT, Opened, Reward
from schemas.settings import DEFAULT_PROFILE, Settings
from streams.kafka import clients
from streams.kafka.topics import ensure_topics
from streams.redis_link import RedisLink
from streams.servers import local_servers
from streams.tuner.service import tune
from streams.tuner.store import Store
from streams.tuner.watermark import tuners_group

DAY, VERSIONS = 20_000, 2
TIME = DAY * 86_400_000


async def publish(settings: Settings, users: int) -> None:
    """Every user's day twice, far apart, so that no batch can merge them. A tenth are in control."""
    random, topic = np.random.default_rng(1), settings.topic("rewards")
    kinds = random.integers(1, 2**31, 20).tolist()
    async with clients.producer(settings, linger_ms=20) as producer:
        for version in range(VERSIONS):
            for user in range(users):
                own = {kinds[(user + n) % 20]: (1, n % 2) for n in range(3)}
                opened = Opened(TIME, f"item-{user}", kinds[user % 20])
                arm, counts = user % 10 and 1 + user % 17, (3, 30, 3, 1, 2, 0, user % 3 == 0, user % 8)
                head = (REWARD_FORMAT, f"user-{user}", DAY, DEFAULT_PROFILE, TIME + version, TIME, 200, arm)
                reward = Reward(*head, *counts, opened, opened, own)
                await producer.send(topic, msgspec.json.encode(reward), reward.user_id.encode())
        await producer.flush()


async def consume(settings: Settings, records: int) -> None:
    tuner = asyncio.create_task(tune(settings))
    async with clients.admin(settings) as admin:
        committed = 0
        while committed < records and not tuner.done():
            await asyncio.sleep(0.25)
            with suppress(KafkaError):  # A new broker has no coordinator yet.
                offsets = await admin.list_consumer_group_offsets(tuners_group(settings))
                committed = sum(offset.offset for offset in offsets.values())
    tuner.cancel()
    with suppress(asyncio.CancelledError):
        await tuner


async def measure(brokers: str, redis: str, users: int) -> list[str]:
    settings = Settings.model_validate(
        {"brokers": brokers, "redis": redis, "namespace": uuid.uuid4().hex[:8]}
    )
    await ensure_topics(settings)
    await publish(settings, users)
    async with RedisLink.open(settings, patient=False) as connection:
        before, began = await connection.redis.info(), time.process_time()
        await consume(settings, VERSIONS * users)
        after, consumed = await connection.redis.info(), time.process_time()
        sums = await Store(settings, connection).sums(DEFAULT_PROFILE, DAY)
    assert sums.generations[200].users.sum() == users
    redis_cpu = sum(after[name] - before[name] for name in ("used_cpu_user", "used_cpu_sys"))
    return [
        f"{users:,}",
        f"{(after['used_memory'] - before['used_memory']) / users:.0f}",
        f"{(consumed - began) / (VERSIONS * users) * 1e6:.1f}",
        f"{redis_cpu / (VERSIONS * users) * 1e6:.1f}",
        f"{(time.process_time() - consumed) / users * 1e6:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, nargs="+", default=[50_000, 500_000])
    sizes = parser.parse_args().users
    with local_servers() as servers:
        uvloop.run(measure(servers.brokers, servers.redis, 1000))  # Pays for what happens only once.
        rows = [uvloop.run(measure(servers.brokers, servers.redis, users)) for users in sizes]
    head = [
        "users",
        "Redis bytes a user and day",
        "tuner µs a reward",
        "Redis µs a reward",
        "µs a user to sum a day",
    ]
    print_table("The tuner's costs, in CPU time", head, rows)


if __name__ == "__main__":
    main()
