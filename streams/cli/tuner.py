"""`feedloom tuner`."""

from typing import TYPE_CHECKING

from streams.cli.options import with_settings

if TYPE_CHECKING:
    from schemas.settings import Settings


@with_settings
def tuner(settings: "Settings") -> None:
    """Turn rewards into generations. More tuners share the work."""
    from streams.logs import configure_logs
    from streams.service import run_until_stopped
    from streams.tuner.service import tune

    configure_logs(settings.monitoring.log_level)
    run_until_stopped(tune(settings))
