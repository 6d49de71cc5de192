"""`feedloom local`."""

import json
import signal
import sys
import time
from contextlib import suppress


def local() -> None:
    """Run a private Apache Kafka and Redis until stopped. Their addresses are the first line of output."""
    from streams.servers import ServersUnavailable, local_servers

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), local_servers() as servers:
        print(json.dumps({"brokers": servers.brokers, "redis": servers.redis}), flush=True)
        print("Kafka and Redis are up. Ctrl-C stops them and deletes their data.", file=sys.stderr)
        while True:
            for server in (servers.kafka_server, servers.redis_server):
                if not server.running:
                    raise ServersUnavailable(f"{server.name} ended unexpectedly")
            time.sleep(0.5)
