import json
from pathlib import Path

import jsonschema
import msgspec
import pytest

from rerank import Engine
from schemas.decoding import decode_request
from schemas.documents import documents
from tests.support.messages import event, request, scored

API = Path(__file__).parents[2] / "docs" / "api"


def check(kind, message):
    jsonschema.validate(message, json.loads((API / f"{kind}.schema.json").read_text()))


def test_the_documents_are_current():
    written = {path.name: path.read_text() for path in API.iterdir()}
    assert written == documents(), "run: python -m schemas.documents docs/api"


def test_real_messages_fit_their_schemas():
    listed = request(scored([1, "b", "c"], category=lambda _: "jobs"), k=2, explain=True, context=[1])
    result = Engine().handle(decode_request(json.dumps(listed).encode()))
    check("candidates", listed)
    check("events", event("click", 1))
    check("feeds", json.loads(msgspec.json.encode(result.feed)))
    check("rewards", json.loads(msgspec.json.encode(result.rewards[0])))
    with pytest.raises(jsonschema.ValidationError):
        check("candidates", request([{"score": 1}]))
