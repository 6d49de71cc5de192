"""Progress of long work, on standard error: a live bar on a terminal, a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

QUIET_SECONDS = 1.0
"""Work that ends sooner shows nothing."""
LOG_SECONDS = 10.0
REDRAW_SECONDS = 0.2


@dataclass
class Progress:
    """A counter that another thread displays, so advancing it costs a hot loop almost nothing."""

    description: str
    total: int | None = None
    unit: str = ""
    done: int = 0

    def advance(self, steps: int = 1) -> None:
        self.done += steps

    def __str__(self) -> str:
        if not self.done and not self.total:
            return self.description
        out_of = f" of {self.total:,}" if self.total else ""
        return f"{self.description}: {self.done:,}{out_of} {self.unit}".rstrip()


@contextmanager
def progress(description: str, total: int | None = None, unit: str = "") -> Iterator[Progress]:
    counter, finished = Progress(description, total, unit), threading.Event()

    def show() -> None:
        if not finished.wait(QUIET_SECONDS):
            (_draw if sys.stderr.isatty() else _log)(counter, finished)

    display = threading.Thread(target=show, name="progress", daemon=True)
    display.start()
    try:
        yield counter
    finally:
        finished.set()
        display.join()


def track(steps: Iterable[T], description: str, total: int | None = None, unit: str = "") -> Iterator[T]:
    """Yield `steps`, showing how many are done."""
    with progress(description, total, unit) as counter:
        for step in steps:
            yield step
            counter.done += 1


def _log(counter: Progress, finished: threading.Event) -> None:
    started = time.monotonic() - QUIET_SECONDS
    while True:
        sys.stderr.write(f"{counter} ({time.monotonic() - started:.0f} s)\n")
        if finished.wait(LOG_SECONDS):
            return


def _draw(counter: Progress, finished: threading.Event) -> None:
    from rich import console
    from rich import progress as bars

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,  # Standard output carries data.
    ) as bar:
        task = bar.add_task(str(counter), total=counter.total)
        while not finished.wait(REDRAW_SECONDS):
            bar.update(
                task, description=str(counter), completed=counter.done, total=counter.total, refresh=True
            )
