"""What to do when Kafka fails: wait, and say so without flooding the log."""

import asyncio
import logging
import time

from aiokafka import errors

from streams.errors import UserError

RETRY_SECONDS = 0.1
REMIND_SECONDS = 30

# Waiting mends none of these.
_REFUSALS = (
    errors.GroupAuthorizationFailedError,
    errors.TopicAuthorizationFailedError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidGroupIdError,
    errors.InvalidSessionTimeoutError,
)

log = logging.getLogger(__name__)


class Outage:
    def __init__(self, task: str) -> None:
        self.active = False
        self._task = task
        self._remind_at = 0.0

    async def endure(self, error: Exception) -> None:
        if isinstance(error, _REFUSALS):
            raise UserError(f"Kafka does not let this client {self._task}: {error}")
        if not self.active or time.monotonic() > self._remind_at:
            log.warning("waiting for Kafka", extra={"to": self._task, "cause": str(error)})
            self._remind_at = time.monotonic() + REMIND_SECONDS
        self.active = True
        await asyncio.sleep(RETRY_SECONDS)

    def end(self) -> None:
        if self.active:
            log.info("Kafka answers again", extra={"to": self._task})
            self.active = False
