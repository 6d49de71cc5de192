import json

from rerank.world import World
from schemas.errors import BadRecord
from schemas.messages import Record
from schemas.settings import Settings
from streams.dead_letters import resend_letters
from streams.kafka.follower import following
from streams.outputs import Outputs
from streams.recordings import BadLines, Entry
from tests.support.broker import Broker
from tests.support.messages import T


async def test_a_mended_item_is_sent_once_and_never_over_a_newer_record(servers, namespace):
    settings, broker = (
        Settings(namespace=namespace, brokers=servers.brokers),
        Broker(servers.brokers, namespace),
    )
    broker.create("items", 4, cleanup_policy="compact")

    def send(name, partition, timestamp, **fields):
        value = json.dumps({"item_id": name, **fields}).encode()
        broker.send("items", [value], key=name, partition=partition, timestamp=timestamp)

    letters = []
    for offset, name in enumerate("abc"):
        send(name, 3, T, embedding=[1, None])
        mended = json.dumps({"item_id": name, "embedding": [1, 0]}).encode()
        record = Record(settings.topic("items"), 3, offset, T, name.encode(), mended)
        letter = Outputs(settings).dead_letter(record, BadRecord("invalid_field", "embedding", served=True))
        letters.append(Record(letter.topic, 0, offset, T + 9, letter.key, letter.value, letter.headers))
    send("a", 3, T - 1, withdrawn=True)
    send("b", 0, T + 1, withdrawn=True)

    entries = [Entry("dead-letters", letter, "letters", 1) for letter in letters]
    for sent in 1, 0:
        skipped = {"the item has a newer record": 3 - sent}
        assert await resend_letters(settings, entries, (), BadLines()) == (sent, skipped)

    world = World(settings)
    async with following(settings, [settings.topic("items")]) as follower:
        async for records in follower.catch_up():
            world.apply("items", records)
    sizes = dict(zip(world.catalog.ids, world.catalog.items.rows["dimensions"].tolist(), strict=False))
    assert sizes == {"a": 0, "b": 0, "c": 2}
