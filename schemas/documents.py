"""JSON Schemas and an AsyncAPI document, made from the message types.

`python -m schemas.documents docs/api` writes them.
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from schemas.explanations import Explanation
from schemas.generations import Params
from schemas.messages import MAX_CANDIDATES, Event, Feed, Item, Request
from schemas.rewards import Reward

# Each topic's message, what the worker does with it, and its key.
TOPICS: dict[str, tuple[Any, str, str]] = {
    "candidates": (Request, "receive", "The user id."),
    "events": (Event, "receive", "The user id."),
    "items": (Item, "receive", "The item id. A tombstone forgets the item."),
    "params": (Params, "receive", "Set by the tuner."),
    "feeds": (Feed, "send", "The user id."),
    "rewards": (Reward, "send", "The user id."),
}
_DEAD_LETTER_HEADERS = ("cause", "detail", "topic", "partition", "offset", "timestamp", "served", "truncated")


def json_schema(message: Any) -> dict[str, Any]:
    types = [message, Explanation] if message is Feed else [message]
    (root, *parts), definitions = msgspec.json.schema_components(types)
    if parts:
        definitions["Feed"]["properties"]["explanation"] = parts[0]
    if message is Request:
        definitions["Request"]["properties"]["candidates"]["maxItems"] = MAX_CANDIDATES
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}


def asyncapi() -> dict[str, Any]:
    messages: dict[str, Any] = {
        kind: {
            "payload": {"$ref": f"./{kind}.schema.json"},
            "bindings": {"kafka": {"key": {"type": "string", "description": key}}},
        }
        for kind, (_, _, key) in TOPICS.items()
    }
    messages["dead-letters"] = {
        "description": "The original key and value.",
        "contentType": "application/octet-stream",
        "headers": {
            "type": "object",
            "properties": {name: {"type": "string"} for name in _DEAD_LETTER_HEADERS},
        },
    }
    actions = {kind: action for kind, (_, action, _) in TOPICS.items()} | {"dead-letters": "send"}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "feedloom worker", "version": version("feedloom")},
        "defaultContentType": "application/json",
        "channels": {
            kind: {
                "address": f"{{namespace}}.{kind}",
                "parameters": {"namespace": {"default": "feedloom"}},
                "messages": {kind: message},
            }
            for kind, message in messages.items()
        },
        "operations": {
            f"{action}-{kind}": {"action": action, "channel": {"$ref": f"#/channels/{kind}"}}
            for kind, action in actions.items()
        },
    }


def documents() -> dict[str, str]:
    """The text of each file, by name."""
    files = {f"{kind}.schema.json": json_schema(message) for kind, (message, _, _) in TOPICS.items()}
    files["asyncapi.json"] = asyncapi()
    return {name: json.dumps(document, indent=2) + "\n" for name, document in files.items()}


if __name__ == "__main__":
    for name, text in documents().items():
        (Path(sys.argv[1]) / name).write_text(text)
