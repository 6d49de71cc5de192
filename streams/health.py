"""`/metrics`, `/livez` and `/readyz`, on a thread of their own so that a blocked worker still answers."""

import logging
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from schemas.settings.connections import Monitoring
from streams.errors import UserError

FIRST_PORT = 9464

Probe = Callable[[], str | None]
"""Says what is wrong, or `None`."""

log = logging.getLogger(__name__)


@contextmanager
def serving(settings: Monitoring, registry: CollectorRegistry, probes: Mapping[str, Probe]) -> Iterator[int]:
    """Yields the port. `probes` are by path."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self.answer(200, generate_latest(registry), CONTENT_TYPE_LATEST)
            elif path in probes:
                problem = probes[path]()
                self.answer(503 if problem else 200, f"{problem or 'ok'}\n".encode())
            else:
                self.answer(404, b"not found\n")

        def answer(self, status: int, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None: ...

    with _listen(settings, Handler) as server:
        port = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
        log.info("serving metrics and probes", extra={"host": settings.host, "port": port})
        try:
            yield port
        finally:
            server.shutdown()


def _listen(settings: Monitoring, handler: type[BaseHTTPRequestHandler]) -> socketserver.TCPServer:
    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        allow_reuse_address = True
        daemon_threads = True

        def handle_error(self, *_: Any) -> None:
            log.debug("a monitoring request failed", exc_info=True)

    for port in range(FIRST_PORT, FIRST_PORT + 256) if settings.port is None else [settings.port]:
        try:
            return Server((settings.host, port), handler)
        except OSError as error:
            cause = error.strerror
    raise UserError(f"cannot listen on {settings.host}:{port} ({cause}); see monitoring.port")
