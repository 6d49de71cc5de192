"""A loopback relay to Redis that can lose the reply to a write."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class LossyProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, redis_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.redis_port = redis_port
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"
        self.lost = 0
        self.to_lose = threading.Semaphore(0)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def lose_next_reply(self):
        self.to_lose.release()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        client, doomed = self.request, False
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.redis_port)) as redis:
            for end in (client, redis):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([client, redis], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    return
                if source is client:
                    doomed = doomed or (
                        b"\r\nEVAL" in data[:40] and self.server.to_lose.acquire(blocking=False)
                    )
                    redis.sendall(data)
                elif doomed:  # Redis has answered, so the write is done.
                    self.server.lost += 1
                    return
                else:
                    client.sendall(data)
