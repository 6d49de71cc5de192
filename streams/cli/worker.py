"""`feedloom worker`."""

from typing import TYPE_CHECKING

from streams.cli.options import with_settings

if TYPE_CHECKING:
    from schemas.settings import Settings


@with_settings
def worker(settings: "Settings") -> None:
    """Turn candidate lists into feeds. Start more workers to scale."""
    from streams.logs import configure_logs
    from streams.service import run_until_stopped
    from streams.worker import work

    configure_logs(settings.monitoring.log_level)
    run_until_stopped(work(settings))
