"""How the service grows: catalog, users and workers; Redis memory; start-up; and the file commands."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.service.stage import FEEDLOOM, peak_megabytes, staged
from benchmarks.service.workload import Workload
from streams.servers import Servers, local_servers

STANDARD = Workload(lists=20_000)


def row(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def command(*arguments: str | Path) -> tuple[float, float, float]:
    """Seconds by the clock, seconds of CPU, and peak megabytes."""
    started, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, "-m", "streams", *arguments], stdout=quiet, stderr=quiet)
    peak = 0.0
    while True:
        pid, status, usage = os.wait4(process.pid, os.WNOHANG)
        if pid:
            break
        with suppress(IndexError, OSError):  # It has just ended.
            peak = peak_megabytes(process.pid)
        time.sleep(0.005)
    if status:
        raise RuntimeError(f"feedloom {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak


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
    """Through a real worker. Each list is followed by three clicks, and all are in the retry window."""
    for name, pages, k in (
        ("one visit of three pages of 10", 3, 10),
        ("full history, seven pages of 20", 7, 20),
    ):
        with staged(servers, Workload(users=0), FEEDLOOM) as stage:
            stage.start()
            for page in range(pages):
                stage.produce(Workload(k=k, events_per_list=3).page_for_each(2000, page))
                stage.wait_for(2000 * (page + 1))
                time.sleep(2)
            keys = list(stage.redis.scan_iter(f"{stage.settings.namespace}:user:*", 1000))
            used = sum(stage.redis.memory_usage(key) for key in keys) / len(keys)
        row(f"Redis, {name}", f"{used:,.0f} bytes a user, {used * 1e6 / 2**30:.2f} GiB a million")


def files(servers: Servers) -> None:
    row("`feedloom --help`", f"{min(command('--help')[0] for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        recording, spent = Path(folder) / "recording.jsonl", []
        for lists in 10_000, 100_000:
            workload = replace(STANDARD, lists=lists, users=5000)
            with recording.open("wb") as file:
                for part in workload.catalog(), workload.traffic():
                    file.writelines(value + b"\n" for _, _, value in part)
            seconds, cpu, peak = command("replay", recording)
            spent.append(cpu)
            row(f"`replay`, 100,000 items and {lists:,} lists", f"{seconds:.1f} s, {peak:,.0f} MB")
        row("`replay`, the further lists", f"{90_000 / (spent[1] - spent[0]):,.0f} a CPU-second")
        megabytes = recording.stat().st_size / 1e6
        for name, arguments in ("publish", [recording]), ("record", ["--out", recording]):
            seconds, _, peak = command(name, *arguments, "--brokers", servers.brokers)
            row(f"`{name}`, {megabytes:,.0f} MB", f"{seconds:.1f} s, {peak:,.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (sizes, workers, memory, files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    print("| what | measured |\n| --- | --- |")
    with local_servers() as servers:
        for name in chosen:
            parts[name](servers)


if __name__ == "__main__":
    main()
