"""A Redis with what the worker asks of one: an append-only file and no eviction."""

from collections.abc import Sequence

from streams.servers import programs
from streams.servers.processes import HOST, Command, Server


class RedisServer(Server):
    """`arguments` go last on its command line, so they win."""

    name = "Redis"
    ready_line = "Ready to accept connections"

    def __init__(self, arguments: Sequence[str] = (), port: int | None = None) -> None:
        super().__init__(port)
        self.arguments = list(arguments)

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}"

    def prepare(self) -> Command:
        return (
            programs.redis_server(),
            *("--bind", HOST, "--port", str(self.port), "--dir", self.directory),
            *("--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction"),
            *self.arguments,
        )
