"""Two workers on a cluster of three brokers, each of which is killed and then shut down in turn.

While a broker is down, a worker is replaced.

python -m tests.faults.replicas
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from streams.servers import KafkaServer, RedisServer
from tests.faults.producers import Producers
from tests.faults.traffic import DAY, Traffic
from tests.faults.verifier import OUTPUTS, Verifier
from tests.support.broker import Broker, until
from tests.support.workers import WorkerProcess

NAMESPACE = "replicas"
REPLICATED = {"offsets.topic.replication.factor": 3, "producer.id.expiration.ms": 20 * DAY}
ONE_CLUSTER = ["--cluster-id=ZmVlZGxvb20tcmVwbGljYQ"]


def start_cluster(stack):
    """Each broker is a controller too, so any one can be lost."""
    nodes = [
        stack.enter_context(closing(KafkaServer(REPLICATED | {"node.id": n}, (), ONE_CLUSTER)))
        for n in range(3)
    ]
    controllers = [node.properties["controller.quorum.voters"].partition("@")[2] for node in nodes]
    for node in nodes:
        node.properties["controller.quorum.voters"] = ",".join(map("{}@{}".format, range(3), controllers))
    with ThreadPoolExecutor() as threads:
        list(threads.map(KafkaServer.start, nodes))
    return nodes


def fully_replicated(broker):
    topics = broker.admin.list_topics(timeout=60).topics.values()
    return all(len(partition.isrs) == 3 for topic in topics for partition in topic.partitions.values())


def main():
    logs, traffic = Path(tempfile.mkdtemp(prefix="feedloom-replicas-")), Traffic(6)
    print(f"The workers' logs are in {logs}", file=sys.stderr)
    verifier = Verifier(traffic)
    with ExitStack() as stack:
        nodes, redis = start_cluster(stack), stack.enter_context(RedisServer())
        broker = Broker(addresses := ",".join(node.brokers for node in nodes), NAMESPACE)

        def new_worker():
            return stack.enter_context(WorkerProcess(logs, addresses, redis.url, NAMESPACE)).ready()

        workers = [new_worker(), new_worker()]
        producers, reader = Producers(broker), stack.enter_context(broker.reader(*OUTPUTS))

        def all_is_right():
            verifier.add(reader.poll(10_000))
            return not verifier.violations()

        print("| broker | fault | wait for every output |\n| --- | --- | --- |")
        for number, node in enumerate(nodes):
            for fault in node.kill, node.stop:
                until(lambda: fully_replicated(broker))
                producers.send(traffic.take(3000))
                began = time.monotonic()
                fault()
                producers.send(traffic.take(1000))
                until(all_is_right, 120)
                print(f"| {number} | {fault.__name__} | {time.monotonic() - began:.1f} s |", flush=True)
                workers.append(new_worker())
                workers.pop(0).terminate()
                node.start()
        assert all(worker.process.poll() is None for worker in workers)
    print(f"\n{traffic.drawn:,} records, {verifier.repeated_feeds:,} repeated feeds, no violation.")


if __name__ == "__main__":
    main()
