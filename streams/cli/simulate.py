"""`feedloom simulate`."""

import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from streams.cli.options import Config, Set


def simulate(
    users: Annotated[int, typer.Option(min=1, max=1_000_000, help="People; a third visit each day.")] = 5000,
    days: Annotated[int, typer.Option(min=1, max=3650, help="Simulated days.")] = 7,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the catalog, the people and their luck.")] = 0,
    tune: Annotated[bool, typer.Option(help="Run the tuner; with --brokers, wait for it each day.")] = True,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write a recording; - is standard output.")
    ] = None,
    brokers: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Drive running workers through this Kafka.")
    ] = None,
    redis: Annotated[
        str | None, typer.Option(metavar="URL", help="With --brokers, show the tuner's history from here.")
    ] = None,
    file: Config = None,
    assignments: Set = None,
) -> None:
    """Let a simulated population read the feed, in process or through Kafka."""
    import uvloop

    from rerank.days import Calendar
    from rerank.simulation.inprocess import InProcess
    from streams.config import load_settings
    from streams.errors import UserError
    from streams.models import load
    from streams.recordings import Writer
    from streams.simulation.days import daily_table, live, population_for
    from streams.simulation.recorder import Recorder
    from streams.simulation.remote import Remote, through_kafka
    from streams.tuner import store, views

    if redis and not brokers:
        raise UserError("--redis needs --brokers; without both, the simulation runs in process")
    # Only the option leads to Kafka, so that a production settings file can be tried without risk.
    settings = load_settings(file, assignments, brokers=brokers, redis=redis)
    population = population_for(settings, users, seed, days_ago=days if brokers else None)
    items = population.items()
    with ExitStack() as stack:

        def open_tap() -> Recorder | None:
            return Recorder(stack.enter_context(Writer(out)), settings) if out else None

        ranker: InProcess | Remote
        if brokers:
            ranker = stack.enter_context(
                through_kafka(settings, items, population.start, tuned=tune, open_tap=open_tap)
            )
            tap = ranker.tap
        else:
            model = load(settings.model.path) if settings.model.path else None
            tap = open_tap()
            ranker = InProcess(settings, items, tuned=tune, tap=tap, model=model)
        if tap:
            for item in items:
                tap("items", item, population.start)
        diaries = live(population, ranker, days)
        ranker.settle()

    where = "through Kafka" if brokers else "in process"
    parts = [
        f"Simulated: {users:,} people, seed {seed}, {where}. These are not measurements of real users.",
        daily_table(diaries, ranker.rewards, Calendar(settings.days).day(population.start)),
    ]
    if isinstance(ranker, InProcess) and ranker.tuner:
        parts += map(views.history, ranker.tuner.states.values())
    elif redis and tune:
        parts += (views.history(uvloop.run(store.read_state(settings, p))) for p in settings.tuning.profiles)
    print(*parts, sep="\n\n", file=sys.stderr if out == "-" else sys.stdout)
