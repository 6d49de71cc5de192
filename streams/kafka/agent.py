"""The Faust app: one agent that takes a batch, has it handled, produces its outputs and acknowledges it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

import faust

from schemas.messages import Record
from streams.errors import PartitionsLost
from streams.kafka import clients
from streams.kafka.group import Group
from streams.kafka.sender import Sendable, Sender

log = logging.getLogger(__name__)


class Handled(Protocol):
    @property
    def outputs(self) -> Sequence[Sendable]: ...
    @property
    def commit_now(self) -> bool: ...


Handle = Callable[[list[Record], Group], Awaitable[Handled | None]]


class Batches(faust.Channel):  # type: ignore[type-arg]
    """A Faust channel whose values are whole batches of a group's records.

    It stands in for Faust's topic channel, which makes an event and four tasks of each record, reads
    aborted transactions, and commits past a record whose agent or send failed.
    """

    def __init__(self, app: faust.App, group: Group) -> None:
        super().__init__(app, is_iterator=True)
        self.group = group

    def clone(self, **options: Any) -> "Batches":
        return self

    async def __anext__(self) -> Any:
        return await self.group.next_batch()


class App(faust.App):
    """Has no tables, so it needs no data folder, no recovery and none of Faust's own connections."""

    logger = logging.getLogger("faust.app")

    class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc,valid-type]
        enable_kafka = False
        enable_web = False
        enable_sensors = False

    async def on_first_start(self) -> None: ...

    async def on_started(self) -> None: ...


async def run_agent(
    name: str,
    group: Group,
    handle: Handle,
    sender: Sender | None = None,
    on_delivered: Callable[[list[Record], Any], None] | None = None,
) -> None:
    """Runs until cancelled, then hands the partitions over. An error in `handle` ends it uncommitted."""
    app = App(name, loop=asyncio.get_running_loop())
    ended: asyncio.Future[None] = asyncio.Future()
    deliveries = _Deliveries(group, sender, on_delivered, ended)

    @app.agent(Batches(app, group), name=name)
    async def agent(stream: faust.StreamT[list[Record]]) -> None:
        try:
            async for batch in stream:
                term = group.batch_term
                try:
                    await deliveries.add(batch, term, await handle(batch, group))
                except PartitionsLost:
                    log.warning("dropped a batch whose partitions may have moved")
                    if term == group.term:
                        group.end_term()
        except Exception as error:  # Faust would start the agent again, after the batch that failed.
            _fail(ended, error)
        except asyncio.CancelledError:
            _fail(ended, RuntimeError("the agent was cancelled"))

    await app.start()
    committing = asyncio.create_task(group.keep_committing())
    committing.add_done_callback(deliveries.check)
    try:
        await asyncio.shield(ended)
    except asyncio.CancelledError:
        await group.hand_over()
        raise
    finally:
        ended.cancel()
        committing.cancel()
        deliveries.cancel()
        await clients.briefly(app.stop(), clients.CLOSE_SECONDS)


class _Deliveries:
    """Sends one batch's outputs while the next batch is being handled."""

    def __init__(
        self,
        group: Group,
        sender: Sender | None,
        on_delivered: Callable[[list[Record], Any], None] | None,
        ended: "asyncio.Future[None]",
    ) -> None:
        self._group = group
        self._sender = sender
        self._on_delivered = on_delivered
        self._ended = ended
        self._latest: asyncio.Task[None] | None = None

    async def add(self, batch: list[Record], term: int, handled: Handled | None) -> None:
        if self._latest:
            await self._latest
        self._latest = asyncio.create_task(self._deliver(batch, term, handled))
        self._latest.add_done_callback(self.check)
        if handled and handled.commit_now:
            await self._latest
            await self._group.commit()

    async def _deliver(self, batch: list[Record], term: int, handled: Handled | None) -> None:
        if handled and handled.outputs:
            if not self._sender:
                raise TypeError("an agent with outputs needs a sender")
            await self._sender.send(handled.outputs)
        self._group.acknowledge(batch, term)
        if self._on_delivered:
            self._on_delivered(batch, handled)

    def check(self, task: "asyncio.Task[None]") -> None:
        if not task.cancelled() and (error := task.exception()):
            _fail(self._ended, error)

    def cancel(self) -> None:
        if self._latest:
            self._latest.cancel()


def _fail(ended: "asyncio.Future[None]", error: BaseException) -> None:
    if not ended.done():
        ended.set_exception(error)
