"""`feedloom tuner`."""

from streams.cli.options import Brokers, Config, Redis, Set


def tuner(file: Config = None, assignments: Set = None, brokers: Brokers = None, redis: Redis = None) -> None:
    """Turn rewards into generations. More tuners share the work."""
    from streams.config import load_settings

    settings = load_settings(file, assignments, brokers=brokers, redis=redis)

    from streams.logs import configure_logs
    from streams.service import run_until_stopped
    from streams.tuner.service import tune

    configure_logs(settings.monitoring.log_level)
    run_until_stopped(tune(settings))
