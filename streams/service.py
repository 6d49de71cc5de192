"""Runs a long-lived process until it is told to stop, or until any part of it fails."""

import asyncio
import os
import signal
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import uvloop

STOP_SECONDS = 9


def run_until_stopped(main: Coroutine[Any, Any, None]) -> None:
    """SIGTERM or Ctrl-C cancels `main`. The process ends within ten seconds, whatever it is waiting for."""

    async def supervise() -> None:
        task = asyncio.ensure_future(main)
        for stop_signal in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop_signal, stop, task)
        with suppress(asyncio.CancelledError):
            await task

    def stop(task: "asyncio.Task[None]") -> None:
        if not task.cancelling():
            deadline = threading.Timer(STOP_SECONDS, os._exit, [1])
            deadline.daemon = True
            deadline.start()
            task.cancel()

    uvloop.run(supervise())


async def together(*parts: Coroutine[Any, Any, None]) -> None:
    """Runs the parts side by side. The first to fail stops the others, and its error is raised as it is."""
    try:
        async with asyncio.TaskGroup() as tasks:
            for part in parts:
                tasks.create_task(part)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
