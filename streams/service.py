"""Runs a long-lived process until it is told to stop, or until any part of it fails."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Collection, Coroutine
from contextlib import suppress
from typing import Any

import uvloop

STOP_SECONDS = 9

Part = Coroutine[Any, Any, None]

log = logging.getLogger(__name__)


def run_until_stopped(main: Part) -> None:
    """SIGTERM or Ctrl-C cancels `main`. The process ends within ten seconds, whatever it is waiting for."""

    async def supervise() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(main)
        for stop_signal in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(stop_signal, stop, task)
        try:
            with suppress(asyncio.CancelledError):
                await task
        finally:
            await _cancel(asyncio.all_tasks() - {asyncio.current_task()})

    def stop(task: "asyncio.Task[None]") -> None:
        if not task.cancelling():
            deadline = threading.Timer(STOP_SECONDS, _abandon, [task.get_loop()])
            deadline.daemon = True
            deadline.start()
            task.cancel()

    uvloop.run(supervise())


async def together(main: Part, *others: Part) -> None:
    """Runs the parts side by side until all end or one fails. Only `main` is given time to clean up."""
    tasks = [asyncio.create_task(part) for part in (main, *others)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in done:
            task.result()
    finally:
        tasks[0].cancel()
        await _cancel(tasks[1:])
        await asyncio.wait(tasks[:1])


async def _cancel(tasks: Collection["asyncio.Task[Any]"]) -> None:
    """Again and again, since the Kafka and Redis clients each swallow a cancellation now and then."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.1)


def _abandon(loop: asyncio.AbstractEventLoop) -> None:
    try:
        waiting = sorted(str(task.get_coro()) for task in asyncio.all_tasks(loop))
        log.error("could not stop in good order; nothing is lost", extra={"tasks": waiting})
    finally:
        os._exit(1)
