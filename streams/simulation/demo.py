"""The demo: private servers, a worker, a tuner and some simulated days."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import uvloop
from pydantic import SecretStr

from rerank.days import Calendar
from rerank.simulation.inprocess import InProcess
from rerank.simulation.population import Population
from rerank.tuning.power import power
from rerank.tuning.state import State
from rerank.warming import warm_up
from schemas.settings import DEFAULT_PROFILE, Settings
from streams.errors import UserError
from streams.progress import progress
from streams.servers import Servers, ServersUnavailable, local_servers
from streams.servers.processes import Child
from streams.simulation.days import daily_table, live, population_for
from streams.simulation.remote import Remote, through_kafka
from streams.simulation.spectator import Spectator
from streams.tuner import views
from streams.tuner.store import read_state

USERS, DAYS = 4000, 5
_COMPILE = "import rerank.warming as w; w.warm_up(w.Settings())"

System = tuple[InProcess | Remote, Callable[[], State]]
"""A ranker, and a way to read its tuner's state."""


def run_demo(
    directory: Path,
    *,
    namespace: str = "demo",
    in_process: bool = False,
    users: int = USERS,
    days: int = DAYS,
) -> None:
    """`directory` takes the logs of the processes."""
    settings = Settings()
    population = population_for(settings, users, seed=0, days_ago=days)
    say = partial(print, flush=True)
    say(f"Simulated traffic: {users:,} people read a local community feed for {days} days.\n")
    with ExitStack() as stack:
        servers = None if in_process else _servers_and_kernels(stack, directory)
        if servers:
            say(f"Apache Kafka is at {servers.brokers} and Redis at {servers.redis}.\n")
            ranker, tuner_state = stack.enter_context(_services(servers, namespace, population, directory))
        else:
            ranker, tuner_state = _in_process(settings, population)

        spectator = Spectator(ranker, population.content)
        diaries = live(population, spectator, 1)
        say(spectator.example())
        say(spectator.gain())
        say(spectator.latency("from list to feed through Kafka" if servers else "in process") + "\n")

        diaries += live(population, ranker, days - 1)
        ranker.settle()
        say("Simulated days, from the reward totals:")
        say(daily_table(diaries, ranker.rewards, Calendar(settings.days).day(population.start)) + "\n")
        say(_tuning(tuner_state(), settings))
    if servers:
        say("\nThe servers are stopped and their data is deleted.")


def _servers_and_kernels(stack: ExitStack, directory: Path) -> Servers | None:
    """Kernels compile into their cache while the servers start."""
    compiler = Child([sys.executable, "-P", "-c", _COMPILE], directory / "compile.log")
    stack.callback(compiler.kill)
    try:
        servers = stack.enter_context(local_servers())
    except ServersUnavailable as reason:
        print(f"No servers: {reason}\nThe same traffic runs in process instead.\n", flush=True)
        servers = None
    with progress("Compiling kernels, which is needed only once"):
        compiler.process.wait()
    return servers


@contextmanager
def _services(servers: Servers, namespace: str, population: Population, directory: Path) -> Iterator[System]:
    # The caller's own FEEDLOOM_* settings are meant for other servers. An empty variable counts as unset.
    own = tuple(f"FEEDLOOM_{name.upper()}" for name in Settings.model_fields)
    environment = {name: "" for name in os.environ if name.startswith(own)}
    options = ["--brokers", servers.brokers, "--redis", servers.redis, "--set", "monitoring.port=0"]
    options += ["--set", f"namespace={namespace}"]
    settings = Settings(namespace=namespace, brokers=servers.brokers, redis=SecretStr(servers.redis))
    children: dict[str, Child] = {}

    def check() -> None:
        for name, child in children.items():
            if child.process.poll() is not None:
                raise UserError(f"the {name} ended: {child.complaint()}")

    with ExitStack() as stack:
        for name in ("worker", "tuner"):
            command = [sys.executable, "-m", "streams", name, *options]
            children[name] = Child(command, directory / f"{name}.log", environment)
            stack.callback(children[name].kill)
        with progress("Starting a worker and a tuner, and publishing the catalog"):
            connection = through_kafka(
                settings, population.items(), population.start, tuned=True, check=check
            )
            ranker = stack.enter_context(connection)
        yield ranker, lambda: uvloop.run(read_state(settings))


def _in_process(settings: Settings, population: Population) -> System:
    with progress("Loading kernels"):
        warm_up(settings)
    ranker = InProcess(settings, population.items(), tuned=True)
    assert ranker.tuner
    states = ranker.tuner.states
    return ranker, lambda: states[DEFAULT_PROFILE]


def _tuning(state: State, settings: Settings) -> str:
    text = f"The tuner tries {settings.tuning.arms} sets of weights a day.\n{views.history(state)}"
    if not state.history:
        return text
    found = power(state, settings.tuning.control_share, settings.tuning.alpha)
    caution = "So little traffic can show that the loop runs, but not that it helps."
    return f"{text}\n\n{caution}\n{views.power(found)}"
