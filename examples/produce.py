"""Send a catalog, a candidate list and a click.

python examples/produce.py HOST:PORT [NAMESPACE]
"""

import json
import sys

from confluent_kafka import Producer

CATALOG = [
    {"item_id": "van-driver", "category": ["jobs", "drivers"], "author": "acme"},
    {"item_id": "night-driver", "category": ["jobs", "drivers"], "author": "acme"},
    {"item_id": "garden-flat", "category": ["housing", "rentals"]},
    {"item_id": "street-fair", "category": ["local life", "events"]},
]
SCORES = {"van-driver": 0.31, "night-driver": 0.30, "garden-flat": 0.27, "street-fair": 0.12}


def main(brokers: str, namespace: str = "feedloom") -> None:
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})

    def send(topic: str, key: str, message: dict[str, object]) -> None:
        producer.produce(f"{namespace}.{topic}", json.dumps(message), key)

    for item in CATALOG:
        send("items", str(item["item_id"]), dict(item))
    candidates = [{"item_id": item_id, "score": score} for item_id, score in SCORES.items()]
    send("candidates", "u1", {"request_id": "r1", "user_id": "u1", "k": 3, "candidates": candidates})
    send("events", "u1", {"event_id": "e1", "user_id": "u1", "item_id": "van-driver", "type": "click"})
    if producer.flush(30):
        sys.exit("Kafka did not confirm every record")


if __name__ == "__main__":
    main(*sys.argv[1:])
