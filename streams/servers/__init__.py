"""A private Apache Kafka and Redis on loopback ports, with no Docker and no root."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from streams.servers.kafka import KafkaServer
from streams.servers.processes import ServersUnavailable, free_port
from streams.servers.redis import RedisServer

__all__ = ["KafkaServer", "RedisServer", "Servers", "ServersUnavailable", "free_port", "local_servers"]


@dataclass(frozen=True)
class Servers:
    kafka_server: KafkaServer
    redis_server: RedisServer

    @property
    def brokers(self) -> str:
        return self.kafka_server.brokers

    @property
    def redis(self) -> str:
        return self.redis_server.url


@contextmanager
def local_servers() -> Iterator[Servers]:
    """Both servers, answering. Leaving the block ends them and deletes their data."""
    with ExitStack() as stack:
        redis = stack.enter_context(closing(RedisServer()))
        kafka = stack.enter_context(closing(KafkaServer()))
        redis.start()
        kafka.start()
        yield Servers(kafka, redis)
