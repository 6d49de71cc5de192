"""What the worker is measured against. `python -m benchmarks.service.peers NAME ...` runs one.

obvious   a stock Faust agent: orjson, a Redis read and write for each message, pyversity's DPP
aiokafka  the same handling in a bare aiokafka loop
echo      a bare aiokafka loop that answers each list with its first kilobyte, and does nothing else
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable

import numpy as np
import orjson
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from pyversity import dpp
from redis.asyncio import Redis

from benchmarks.service.workload import HISTORY, Workload

Handle = Callable[[bytes], Awaitable[bytes | None]]


def obvious_handling(redis_url: str, namespace: str, items: int) -> Handle:
    redis, embeddings = Redis.from_url(redis_url), Workload(items=items).embeddings
    rows = {f"item-{number}": number for number in range(items)}

    async def handle(value: bytes) -> bytes | None:
        message = orjson.loads(value)
        key = f"{namespace}:user:{message['user_id']}"
        state = orjson.loads(await redis.get(key) or b'{"seen": [], "clicks": []}')
        feed = None
        if "candidates" in message:
            seen = set(state["seen"])
            fresh = [candidate for candidate in message["candidates"] if candidate["item_id"] not in seen]
            if "embedding" in fresh[0]:
                vectors = np.array([candidate["embedding"] for candidate in fresh], np.float32)
            else:
                vectors = embeddings[[rows[candidate["item_id"]] for candidate in fresh]]
            scores = np.array([candidate["score"] for candidate in fresh], np.float32)
            picked = [fresh[i] for i in dpp(vectors, scores, message["k"], diversity=0.4).indices]
            state["seen"] = (state["seen"] + [candidate["item_id"] for candidate in picked])[-HISTORY:]
            shown = [
                {"item_id": c["item_id"], "rank": i, "score": c["score"]} for i, c in enumerate(picked, 1)
            ]
            feed = orjson.dumps(
                {name: message[name] for name in ("request_id", "user_id", "ts")} | {"items": shown}
            )
        else:
            state["clicks"] = [*state["clicks"], message["item_id"]][-20:]
        await redis.set(key, orjson.dumps(state), ex=30 * 86_400)
        return feed

    return handle


def stock_faust(brokers: str, namespace: str, handle: Handle) -> None:
    import faust

    loop = uvloop.new_event_loop()
    asyncio.set_event_loop(loop)
    app = faust.App(namespace, broker=f"kafka://{brokers}", value_serializer="raw", web_enabled=False)
    feeds = app.topic(f"{namespace}.feeds")

    @app.agent(app.topic(f"{namespace}.candidates", f"{namespace}.events"))
    async def rerank(stream):
        async for key, value in stream.items():
            if feed := await handle(value):
                await feeds.send(key=key, value=feed)

    faust.Worker(app, loop=loop, loglevel="error", quiet=True).execute_from_commandline()


async def bare_loop(brokers: str, namespace: str, handle: Handle) -> None:
    topics = f"{namespace}.candidates", f"{namespace}.events"
    options = {"bootstrap_servers": brokers, "group_id": namespace, "auto_offset_reset": "earliest"}
    async with (
        AIOKafkaConsumer(*topics, **options) as consumer,
        AIOKafkaProducer(bootstrap_servers=brokers, acks="all") as producer,
    ):
        while True:
            for records in (await consumer.getmany(timeout_ms=200)).values():
                for record in records:
                    if feed := await handle(record.value):
                        await producer.send(f"{namespace}.feeds", feed, record.key)


async def echo(value: bytes) -> bytes | None:
    return value[:1000] if b'"candidates"' in value[:200] else None


def main(name: str, brokers: str, redis_url: str, namespace: str, items: str) -> None:
    handle = echo if name == "echo" else obvious_handling(redis_url, namespace, int(items))
    if name == "obvious":
        stock_faust(brokers, namespace, handle)
    else:
        uvloop.run(bare_loop(brokers, namespace, handle))


if __name__ == "__main__":
    main(*sys.argv[1:])
