"""Short ways to write messages for the engine."""

from itertools import count

T = 1_700_000_000_000  # 22:13:20 UTC
MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
_numbers = count()


def scored(names, **fields):
    """Candidates with falling scores. Each field is a function of the name."""
    names = list(names)
    return [
        {"item_id": name, "score": len(names) - place, **{key: of(name) for key, of in fields.items()}}
        for place, name in enumerate(names)
    ]


def request(candidates, **fields):
    return {"request_id": f"r{next(_numbers)}", "user_id": "u", "ts": T, "candidates": candidates} | fields


def event(kind, item_id, **fields):
    return {"user_id": "u", "item_id": item_id, "type": kind, "ts": T} | fields


def ids(feed):
    return [item["item_id"] for item in feed["items"]]
