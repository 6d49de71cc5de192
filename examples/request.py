"""What an API server does: ask for a feed, wait briefly, and fall back on score order.

Create the reply topic with a partition for each API server, and list it in the workers' `topics.replies`.

python examples/request.py HOST:PORT [NAMESPACE] [TIMEOUT_MS]
"""

import asyncio
import json
import sys
import time
import uuid
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError


class FeedClient:
    def __init__(self, producer: AIOKafkaProducer, topic: str, replies: TopicPartition) -> None:
        self._producer, self._topic, self._replies = producer, topic, replies
        self._waiting: dict[str, asyncio.Future[dict[str, Any]]] = {}

    async def feed(
        self, user_id: str, scores: dict[str, float], k: int, timeout_ms: int
    ) -> tuple[str, list[str]]:
        request_id = uuid.uuid4().hex
        request = {
            "request_id": request_id,
            "user_id": user_id,
            "k": k,
            "candidates": [{"item_id": item_id, "score": score} for item_id, score in scores.items()],
            "reply_topic": self._replies.topic,
            "reply_partition": self._replies.partition,
            # Past this time nobody is waiting, so the feed must not count as seen.
            "deadline_ms": int(time.time() * 1000) + timeout_ms,
        }
        self._waiting[request_id] = asyncio.Future()
        try:
            with suppress(TimeoutError, KafkaError):
                async with asyncio.timeout(timeout_ms / 1000):
                    await self._producer.send(self._topic, json.dumps(request).encode(), user_id.encode())
                    reply = await self._waiting[request_id]
                if "error" not in reply:
                    return "feedloom", [item["item_id"] for item in reply["items"]]
        finally:
            del self._waiting[request_id]
        return "fallback", sorted(scores, key=scores.__getitem__, reverse=True)[:k]

    async def listen(self, consumer: AIOKafkaConsumer) -> None:
        async for record in consumer:
            reply = json.loads(record.value)
            if (waiting := self._waiting.get(reply["request_id"])) and not waiting.done():
                waiting.set_result(reply)


async def main(brokers: str, namespace: str = "feedloom", timeout_ms: str = "200") -> None:
    replies = TopicPartition(f"{namespace}.replies", 0)
    async with (
        AIOKafkaProducer(bootstrap_servers=brokers) as producer,
        AIOKafkaConsumer(bootstrap_servers=brokers, auto_offset_reset="latest") as consumer,
    ):
        consumer.assign([replies])
        if replies.topic not in await consumer.topics():
            sys.exit(f"create the topic {replies.topic} first")
        await consumer.position(replies)  # Find the end now, or the first reply could slip past.
        client = FeedClient(producer, f"{namespace}.candidates", replies)
        listening = asyncio.create_task(client.listen(consumer))
        source, items = await client.feed("u2", {"a": 0.2, "b": 0.3, "c": 0.1}, 2, int(timeout_ms))
        print(source, *items)
        listening.cancel()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
