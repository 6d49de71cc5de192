"""Tells a topic from an earlier one of the same name, whose offsets mean something else.

Brokers give each topic an id in version 10 of the metadata request, which aiokafka does not define.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from aiokafka import AIOKafkaClient
from aiokafka.errors import TopicAuthorizationFailedError
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v5
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
    TaggedFields,
)

_TEXT = CompactString("utf-8")
_ID = Schema(("high", Int64), ("low", Int64))
_NODES = CompactArray(Int32)
_TAGS = ("tags", TaggedFields)


class Topic(NamedTuple):
    id: str
    """Empty before Kafka 2.8."""
    partitions: int


async def identify(client: AIOKafkaClient, names: Iterable[str]) -> dict[str, Topic]:
    """Those of the named topics that exist."""
    response = await client.send(client.get_random_node(), _Metadata(list(names)))
    found = {}
    for topic in response.to_object()["topics"]:
        if topic["error_code"] == TopicAuthorizationFailedError.errno:
            raise TopicAuthorizationFailedError(topic["topic"])
        if not topic["error_code"]:
            halves = topic.get("id", {}).values()
            found[topic["topic"]] = Topic(
                "".join(f"{half % 2**64:016x}" for half in halves), len(topic["partitions"])
            )
    return found


class _Response10(Response):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", CompactArray(("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS)),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        (
            "topics",
            CompactArray(
                ("error_code", Int16),
                ("topic", _TEXT),
                ("id", _ID),
                ("is_internal", Boolean),
                (
                    "partitions",
                    CompactArray(
                        ("error_code", Int16),
                        ("partition", Int32),
                        ("leader", Int32),
                        ("leader_epoch", Int32),
                        ("replicas", _NODES),
                        ("in_sync", _NODES),
                        ("offline", _NODES),
                        _TAGS,
                    ),
                ),
                ("authorized_operations", Int32),
                _TAGS,
            ),
        ),
        ("authorized_operations", Int32),
        _TAGS,
    )


class _Request10(RequestStruct):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 10
    FLEXIBLE_VERSION = True
    RESPONSE_TYPE = _Response10
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _ID), ("topic", _TEXT), _TAGS)),
        ("create_missing", Boolean),
        ("list_cluster_operations", Boolean),
        ("list_topic_operations", Boolean),
        _TAGS,
    )


class _Metadata(Request[MetadataRequest_v5 | _Request10]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, names: list[str]) -> None:
        self.names = names

    def build(self, version: Any) -> Any:
        if version is MetadataRequest_v5:
            return version(self.names, False)
        return version([((0, 0), name, {}) for name in self.names], False, False, False, {})
