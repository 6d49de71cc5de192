"""Print feeds as they come, until Ctrl-C.

python examples/consume.py HOST:PORT [NAMESPACE]
"""

import json
import sys
from contextlib import closing, suppress

from confluent_kafka import Consumer


def main(brokers: str, namespace: str = "feedloom") -> None:
    options = {
        "bootstrap.servers": brokers,
        "group.id": f"{namespace}.example",
        "auto.offset.reset": "earliest",
    }
    with closing(Consumer(options)) as consumer, suppress(KeyboardInterrupt):
        consumer.subscribe([f"{namespace}.feeds"])
        while True:
            record = consumer.poll(0.5)
            if record and not record.error():
                # After a fault a feed can come twice, unchanged, so store it under its request_id.
                feed = json.loads(record.value())
                print(feed["request_id"], *(item["item_id"] for item in feed["items"]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
