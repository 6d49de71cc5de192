import asyncio
import http.client
import time
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from rerank.world import World
from schemas.settings import Settings
from schemas.settings.connections import Monitoring
from streams.errors import UserError
from streams.health import serving
from streams.metrics import Metrics
from streams.vitals import Vitals


def get(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.read()


def test_two_workers_on_one_host_get_a_port_each_unless_one_port_is_named():
    with (
        serving(Monitoring(), CollectorRegistry(), {"/livez": lambda: None}) as first,
        serving(Monitoring(), CollectorRegistry(), {"/livez": lambda: "stuck"}) as second,
    ):
        assert [get(first, "/livez"), get(second, "/livez")] == [(200, b"ok\n"), (503, b"stuck\n")]
        assert get(first, "/other")[0] == 404
        with (
            pytest.raises(UserError, match="in use"),
            serving(Monitoring(port=first), CollectorRegistry(), {}),
        ):
            pass


@pytest.mark.parametrize(
    ("polled_ago", "redis_waiting", "kafka_waiting", "alive", "unready"),
    [
        (0, False, False, True, None),
        (100, False, False, False, None),
        (100, True, False, True, "waiting for redis"),
        (100, False, True, True, "waiting for kafka"),
    ],
    ids=["idle", "stalled", "waiting for Redis", "waiting for Kafka"],
)
async def test_only_a_stall_fails_liveness(polled_ago, redis_waiting, kafka_waiting, alive, unready):
    outage = SimpleNamespace(active=kafka_waiting)
    group = SimpleNamespace(
        polled_at=time.monotonic() - polled_ago, outage=outage, member=True, proven=True, lag=dict
    )
    users = SimpleNamespace(waiting=redis_waiting, redis=SimpleNamespace(ping=lambda: asyncio.sleep(0, True)))
    vitals = Vitals(60, Metrics(World(Settings())))
    assert (vitals.why_dead(), vitals.why_unready()) == (None, "connecting")

    watching = asyncio.create_task(vitals.watch(group, SimpleNamespace(outage=outage), users))
    await asyncio.sleep(0.01)
    watching.cancel()
    assert (vitals.why_dead() is None, vitals.why_unready()) == (alive, unready)
