"""Lists per CPU-second of the worker process, on Apache Kafka and Redis, beside its peers.

The worker runs with its defaults under a tuner's generation: state, retention features and rewards are on.
"""

import argparse
from dataclasses import replace
from statistics import median

from benchmarks.service.stage import FEEDLOOM, staged
from benchmarks.service.workload import Workload
from streams.servers import Servers, local_servers

SCENARIOS = {
    "standard": Workload(lists=40_000),
    "inline": Workload(lists=4000, inline=True),
    "20 candidates": Workload(lists=40_000, candidates=20, k=10),
    "1,000 candidates": Workload(lists=8000, candidates=1000),
    "ten events a list": Workload(lists=12_000, events_per_list=10),
}
FIVE_RULES = (
    'rules.limit.categories={per="category", at_most=2, within=5}',
    'rules.limit.authors={per="author", at_most=1, within=10}',
    'rules.pin.listing={types="listing", places=[3]}',
    'rules.boost.video={types="video", by=0.3}',
    'rules.block.tag={tags="tag-7"}',
)


def rate(servers: Servers, workload: Workload, contender: str, settings: tuple[str, ...] = ()) -> float:
    if contender in ("obvious", "aiokafka"):
        workload = replace(workload, lists=workload.lists // 5)
    with staged(servers, workload, contender, settings) as stage:
        return stage.drain().per_cpu_second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*SCENARIOS, "rules"], default=[*SCENARIOS, "rules"])
    parser.add_argument("--repeats", type=int, default=1, help="each figure is the median of so many runs")
    options = parser.parse_args()

    def side_by_side(workload: Workload, *contenders: tuple[str, tuple[str, ...]]) -> list[float]:
        runs = [[rate(servers, workload, *one) for one in contenders] for _ in range(options.repeats)]
        return [median(rates) for rates in zip(*runs, strict=True)]

    with local_servers() as servers:
        print("| lists | feedloom | peer | its rate | ratio |\n| --- | --- | --- | --- | --- |")
        for name in options.only:
            if name == "rules":
                ours, plain = side_by_side(SCENARIOS["standard"], (FEEDLOOM, FIVE_RULES), (FEEDLOOM, ()))
                print(
                    f"| five rules | {ours:,.0f} | feedloom with none | {plain:,.0f} | {ours / plain:.2f} |"
                )
                continue
            peers = ("obvious", "aiokafka", "echo") if name == "standard" else ("obvious",)
            ours, *theirs = side_by_side(SCENARIOS[name], *((one, ()) for one in (FEEDLOOM, *peers)))
            for peer, other in zip(peers, theirs, strict=True):
                print(f"| {name} | {ours:,.0f} | {peer} | {other:,.0f} | {ours / other:.2f} |", flush=True)


if __name__ == "__main__":
    main()
