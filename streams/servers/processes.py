"""Child processes that never outlive this one, and a server built on them."""

import os
import random
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from streams.errors import UserError
from streams.progress import progress

HOST = "127.0.0.1"
START_SECONDS = 180
STOP_SECONDS = 30

Command = Sequence[str | Path]

# Both scripts wait for the end of a pipe that only we write to, which comes however we die, kill -9 too.
_RUN_UNTIL_PIPE_ENDS = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-'
_DELETE_WHEN_PIPE_ENDS = 'read -r _ || sleep 1; rm -rf -- "$1"'


class ServersUnavailable(UserError):
    """A server could not be fetched or started. The message says why."""


def free_port() -> int:
    """A port below the ephemeral range, so no outgoing connection takes it while its server restarts."""
    for port in random.SystemRandom().sample(range(12_000, 22_000), 200):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            return port
    raise ServersUnavailable(f"no free port on {HOST}")


class Child:
    """A process in a session of its own: Ctrl-C reaches only us, and we choose the order of stopping."""

    def __init__(self, command: Command, log: Path, environment: Mapping[str, str] | None = None) -> None:
        self._log = log
        with log.open("ab") as output:
            self._log_start = output.tell()
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", _RUN_UNTIL_PIPE_ENDS, "feedloom", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                env={**os.environ, **(environment or {})},
                start_new_session=True,
            )

    def output(self) -> str:
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def complaint(self) -> str:
        """The lines of output most likely to say what went wrong."""
        lines = [line.strip() for line in self.output().splitlines() if line.strip()]
        marked = [line for line in lines if any(mark in line for mark in ("[ERROR]", "Exception:", "Failed"))]
        return " ".join(marked[:2] or lines[-2:]) or f"exit status {self.process.poll()}"

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()


def run(command: Command, log: Path, purpose: str, environment: Mapping[str, str] | None = None) -> None:
    """Run a command to its end."""
    child = Child(command, log, environment)
    try:
        if child.process.wait():
            raise ServersUnavailable(f"could not {purpose}: {child.complaint()}")
    finally:
        child.kill()


class Server(ABC):
    """A server that keeps its port and data from one start to the next, until it is closed."""

    name: str
    ready_line: str
    """What it logs once it answers. Unlike a probe, this holds whatever TLS or passwords it is given."""

    def __init__(self, port: int | None = None) -> None:
        self.port = port or free_port()
        self.directory = Path(tempfile.mkdtemp(prefix=f"feedloom-{self.name.lower()}-"))
        self.log = self.directory / "server.log"
        self._child: Child | None = None
        self._sweeper = subprocess.Popen(
            ["/bin/sh", "-c", _DELETE_WHEN_PIPE_ENDS, "feedloom", self.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @abstractmethod
    def prepare(self) -> Command:
        """Fetch and write what the server needs, and return the command that runs it."""

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.process.poll() is None

    @property
    def pid(self) -> int | None:
        return self._child.process.pid if self._child else None

    def start(self) -> None:
        """Return once the server answers."""
        if self.running:
            return
        self.kill()
        self._child = child = Child(self.prepare(), self.log)
        deadline = time.monotonic() + START_SECONDS
        with progress(f"Starting {self.name}"):
            while self.ready_line not in child.output():
                if not self.running or time.monotonic() > deadline:
                    reason = f"no answer in {START_SECONDS} s" if self.running else child.complaint()
                    self.kill()
                    raise ServersUnavailable(f"could not start {self.name}: {reason}")
                time.sleep(0.05)

    def stop(self) -> None:
        """Shut down in good order."""
        if self._child:
            self._child.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._child.process.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        """End at once, as in a crash."""
        if self._child:
            self._child.kill()
            self._child = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """End the server and delete its data."""
        self.kill()
        if self._sweeper.returncode is None:
            self._sweeper.communicate(b"now\n")

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
