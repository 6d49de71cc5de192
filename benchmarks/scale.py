"""How the service grows: catalog, users and workers, start-up, and Redis memory."""

import argparse
import time
from dataclasses import replace

from benchmarks.service.stage import FEEDLOOM, staged
from benchmarks.service.workload import Workload
from streams.servers import Servers, local_servers

STANDARD = Workload(lists=20_000)
# The length of a page, and how many hours ago each was served.
HABITS = {
    "one visit of three pages of 10": (10, [0] * 3),
    "full history, from five visits in two days of three pages of 10": (
        10,
        sorted([26, 25, 24, 1, 0] * 3, reverse=True),
    ),
    "full history, from such a visit on each of seven days": (
        10,
        sorted([24 * day for day in range(7)] * 3, reverse=True),
    ),
    "full history, from seven pages of 20 within the retry window": (20, [0] * 7),
}


def row(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def sizes(servers: Servers) -> None:
    workloads = {
        "100,000 items": STANDARD,
        "a million items": replace(STANDARD, items=1_000_000),
        "500,000 users": replace(STANDARD, users=500_000),
    }
    for name, workload in workloads.items():
        with staged(servers, workload, FEEDLOOM) as stage:
            rate = stage.drain()
        figures = f"{rate.peak_megabytes:,.0f} MB, first feed after {rate.first_feed_seconds:.1f} s"
        row(f"worker, {name}", f"{rate.per_cpu_second:,.0f} lists a CPU-second, {figures}")


def workers(servers: Servers) -> None:
    for count in 1, 2:
        with staged(servers, replace(STANDARD, lists=70_000), FEEDLOOM) as stage:
            stage.produce(stage.workload.traffic())
            for _ in range(count):
                stage.start()
            warm = stage.wait_for(20_000)
            started, redis_before = time.perf_counter(), redis_seconds(stage.redis)
            done = stage.wait_for(stage.workload.lists) - warm
            rate, in_redis = done / (time.perf_counter() - started), redis_seconds(stage.redis) - redis_before
        row(
            f"workers: {count}",
            f"{rate:,.0f} lists a second, {1e6 * in_redis / done:.0f} µs of Redis CPU each",
        )


def redis_seconds(redis) -> float:
    used = redis.info("cpu")
    return used["used_cpu_user"] + used["used_cpu_sys"]


def memory(servers: Servers) -> None:
    """Through a real worker. Each list is followed by three clicks."""
    for name, (k, hours_ago) in HABITS.items():
        with staged(servers, Workload(users=0), FEEDLOOM) as stage:
            stage.start()
            for page, hours in enumerate(hours_ago):
                stage.produce(Workload(k=k, events_per_list=3).page_for_each(1000, page, hours))
                stage.wait_for(1000 * (page + 1))
                time.sleep(2)
            keys = list(stage.redis.scan_iter(f"{stage.settings.namespace}:user:*", 1000))
            used = sum(stage.redis.memory_usage(key) for key in keys) / len(keys)
        row(f"Redis, {name}", f"{used:,.0f} bytes a user, {used * 1e6 / 2**30:.2f} GiB a million")


def main() -> None:
    parts = {part.__name__: part for part in (sizes, workers, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    print("| what | measured |\n| --- | --- |")
    with local_servers() as servers:
        for name in chosen:
            parts[name](servers)


if __name__ == "__main__":
    main()
