"""Time from producing a list to reading its feed, in an open loop, beside a bare aiokafka echo.

Each list is timed from the moment at which it was due, so a stall is not hidden by sending late.
"""

import argparse
import gc
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.service.stage import FEEDLOOM, Stage, staged
from benchmarks.service.workload import Workload
from streams.servers import local_servers

WARM_UP_SECONDS = 8
_ID_START = len(b'{"request_id":"request-')


def milliseconds(stage: Stage, rate: int, meanwhile: Callable[[], None] = lambda: None) -> np.ndarray:
    """Of each list after the warm-up."""
    lists, topic = list(stage.workload.traffic()), stage.settings.topic("candidates")
    servers = {"bootstrap.servers": stage.servers.brokers}
    producer = Producer(servers | {"linger.ms": 0, "socket.nagle.disable": True, "partitioner": "murmur2"})
    consumer = Consumer(servers | {"group.id": "latency", "enable.auto.commit": False})
    feeds = stage.settings.topic("feeds")
    consumer.assign([TopicPartition(feeds, n, 0) for n in range(stage.settings.kafka.partitions)])
    producer.produce(topic, lists[0][2], lists[0][1])
    producer.flush()
    stage.wait_for(1)

    gc.collect()
    due = time.perf_counter() + np.arange(len(lists)) / rate
    arrived = np.full(len(lists), np.inf)

    def send() -> None:
        for (_, key, value), moment in zip(lists[1:], due[1:].tolist(), strict=True):
            time.sleep(max(0, moment - time.perf_counter()))
            producer.produce(topic, value, key)
        producer.flush()

    with ThreadPoolExecutor() as threads:
        tasks = threads.submit(send), threads.submit(meanwhile)
        missing = len(lists)
        while missing and time.perf_counter() < due[-1] + 60:
            if (record := consumer.poll(0.1)) and not record.error():
                number = int(record.value()[_ID_START : _ID_START + 12].partition(b'"')[0])
                if arrived[number] == np.inf:
                    arrived[number] = time.perf_counter()
                    missing -= 1
    for task in tasks:
        task.result()
    consumer.close()
    return 1000 * (arrived - due)[WARM_UP_SECONDS * rate :]


def restart_in_turn(stage: Stage, workers: list) -> None:
    """As a deployment does: start the new one, wait until it is in the group, then stop an old one."""
    time.sleep(WARM_UP_SECONDS)
    for old in workers:
        new = stage.start()
        while "joined the group" not in new.output():
            time.sleep(0.05)
        old.process.terminate()
        old.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=1000, help="lists a second")
    parser.add_argument("--seconds", type=int, default=15)
    parser.add_argument("--repeats", type=int, default=1, help="of the echo and the worker, in turn")
    options = parser.parse_args()
    workload = Workload(lists=options.rate * (WARM_UP_SECONDS + options.seconds))

    def show(name: str, times: np.ndarray) -> None:
        print(f"| {name} |", *(f"{ms:,.1f} |" for ms in np.percentile(times, [50, 99, 100])), flush=True)

    print("| milliseconds | median | p99 | longest |\n| --- | --- | --- | --- |")
    # The private broker gives up Java's optimising compiler to start quickly; a production broker has it.
    os.environ.setdefault("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4")
    with local_servers() as servers:
        # The first run only warms that compiler.
        for name in (None, *("echo", FEEDLOOM) * options.repeats):
            with staged(servers, workload, name or "echo") as stage:
                stage.start()
                times = milliseconds(stage, options.rate)
                if name:
                    show(name, times)
        with staged(servers, workload, FEEDLOOM) as stage:
            workers = [stage.start(), stage.start()]
            times = milliseconds(stage, options.rate, lambda: restart_in_turn(stage, workers))
            show("two workers, restarted in turn", times)


if __name__ == "__main__":
    main()
