"""Time and peak memory of the commands that work on files, on a small input and one ten times as large."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.service.stage import peak_megabytes
from benchmarks.service.workload import Workload
from streams.servers import local_servers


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


def timed(what: str, *arguments: str | Path) -> float:
    """Prints a row, and returns the seconds of CPU."""
    seconds, cpu, peak = command(*arguments)
    print(f"| `{arguments[0]}`, {what} | {seconds:.1f} s | {peak:,.0f} MB |", flush=True)
    return cpu


def recordings(folder: Path) -> None:
    recording, spent = folder / "recording.jsonl", []
    for lists in 10_000, 100_000:
        workload = Workload(lists=lists, users=5000)
        with recording.open("wb") as file:
            for part in workload.catalog(), workload.traffic():
                file.writelines(value + b"\n" for _, _, value in part)
        spent.append(timed(f"100,000 items and {lists:,} lists", "replay", recording))
        size = f"{recording.stat().st_size / 1e6:,.0f} MB"
        with local_servers() as servers:
            timed(size, "publish", recording, "--brokers", servers.brokers)
            timed(size, "record", "--out", recording, "--brokers", servers.brokers)
    print(f"| `replay`, the further lists | {90_000 / (spent[1] - spent[0]):,.0f} a CPU-second | |")


def simulations(folder: Path) -> None:
    recording = folder / "simulated.jsonl"
    for users, days in (2000, 3), (20_000, 3), (2000, 30):
        what = f"{users:,} people for {days} days"
        timed(what, "simulate", "--users", str(users), "--days", str(days), "--out", recording)
        timed(what, "report", recording, "--out", folder / "report.html")


def main() -> None:
    print("| command | time | peak memory |\n| --- | --- | --- |")
    print(f"| `feedloom --help` | {min(command('--help')[0] for _ in range(5)):.2f} s | |")
    command("simulate", "--users", "100", "--days", "3")  # Compiles the kernels.
    with tempfile.TemporaryDirectory() as folder:
        recordings(Path(folder))
        simulations(Path(folder))


if __name__ == "__main__":
    main()
