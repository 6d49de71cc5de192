import asyncio

from streams.kafka.follower import following


async def take(chunks, count):
    values = []
    while len(values) < count:
        values += [record.value for record in await asyncio.wait_for(anext(chunks), 60)]
    return values


async def test_catching_up_reads_every_partition_and_ends_after_an_aborted_transaction(settings, broker):
    broker.create("items", 3)
    for partition in range(2):
        broker.send("items", [b"%d-%d" % (partition, n) for n in range(50)], partition=partition)
    producer = broker.producer(transactional_id=broker.namespace)
    producer.init_transactions()
    producer.begin_transaction()
    broker.send("items", [b"aborted"], producer, partition=0)
    producer.abort_transaction()

    async with following(settings, [broker.name("items")]) as follower:
        chunks = [chunk async for chunk in follower.catch_up(chunk=20)]

    assert max(map(len, chunks)) == 20
    values = [record.value for chunk in chunks for record in chunk]
    assert sorted(values) == sorted(b"%d-%d" % (partition, n) for partition in range(2) for n in range(50))


async def test_following_takes_on_new_partitions_and_a_topic_made_again(settings, broker, monkeypatch):
    monkeypatch.setattr("streams.kafka.follower.CHECK_SECONDS", 0)
    broker.create("items")
    broker.send("items", [b"old"])
    async with following(settings, [broker.name("items")]) as follower:
        chunks = follower.follow()
        assert await take(chunks, 1) == [b"old"]

        broker.grow("items", 2)
        broker.send("items", [b"added"], partition=1)
        assert await take(chunks, 1) == [b"added"]

        broker.delete("items")
        broker.create("items")
        broker.send("items", [b"a", b"b", b"c"])
        assert await take(chunks, 3) == [b"a", b"b", b"c"]
