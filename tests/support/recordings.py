"""A tiny recording, and ways to spell it."""

import json

T = 1_700_000_000_000
ITEM = {"item_id": "é1", "category": ["jobs"], "title": 'a "}{" ] \\'}
LIST = {"request_id": "r1", "user_id": "u1", "ts": T, "candidates": [{"item_id": "é1", "score": 0.5}]}
CLICK = {"user_id": "u1", "item_id": "é1", "type": "click", "ts": T + 5}
CLEAN = [("items", "é1", ITEM), ("candidates", "u1", LIST), ("events", "u1", CLICK)]


def text(message, **options):
    return json.dumps(message, ensure_ascii=False, **options)


def lines(*messages):
    return "".join(text(message) + "\n" for message in messages)


def kcat(topic, key, message, ts=T, **more):
    payload = message if message is None or isinstance(message, str) else text(message)
    return {"topic": topic, "partition": 0, "offset": 7, "ts": ts, "key": key, "payload": payload, **more}
