"""`feedloom worker`."""

from streams.cli.options import Brokers, Config, Redis, Set


def worker(
    file: Config = None, assignments: Set = None, brokers: Brokers = None, redis: Redis = None
) -> None:
    """Turn candidate lists into feeds. Start more workers to scale."""
    from streams.config import load_settings

    settings = load_settings(file, assignments, brokers=brokers, redis=redis)

    from streams.logs import configure_logs
    from streams.service import run_until_stopped
    from streams.worker import work

    configure_logs(settings.monitoring.log_level)
    run_until_stopped(work(settings))
