"""Traffic with known chances of a click and of a like, for training a model in a test."""

from functools import cache
from types import SimpleNamespace

import msgspec
import numpy as np

from rerank.learning.ranking.examples import collect
from rerank.learning.ranking.network import Architecture
from schemas.messages import Candidate, Event, Item, Request
from schemas.settings import Settings

START = 1_700_000_000_000
TOPICS, ITEMS, PAGES, PAGE = 6, 120, 4, 8


def catalog():
    return [
        Item(
            f"i{n}",
            category=[f"t{n % TOPICS}"],
            tags=[f"g{n % 7}"],
            author=f"a{n % 11}",
            attributes={"c": n % 2},
        )
        for n in range(ITEMS)
    ]


def traffic(users, seed=0):
    """Each user comes once and likes one topic, which only their clicks so far can tell.

    Every fifth item is better, and the "home" tab is clicked more. Returns the messages and true chances.
    """
    rng, messages, truth = np.random.default_rng(seed), [], []
    for user in range(users):
        taste, name = rng.integers(TOPICS), f"u{seed}-{user}"
        for page in range(PAGES):
            now, request = START + (user * PAGES + page) * 70_000, f"r{seed}-{user}-{page}"
            shown, tab = rng.choice(ITEMS, PAGE, replace=False), str(rng.choice(["home", "nearby"]))
            click = 1 / (1 + np.exp(3 - 3.5 * (shown % TOPICS == taste) - (shown % 5 == 0) - (tab == "home")))
            like = click * np.where(shown % 2, 0.5, 0.05)
            candidates = [Candidate(f"i{n}", score=rng.random()) for n in shown]
            context = msgspec.Raw(msgspec.json.encode({"tab": tab, "trace": request}))
            messages.append(Request(request, candidates, name, now, context=context))
            luck = rng.random(PAGE)
            for kind, chances in (("click", click), ("like", like)):
                messages += [
                    Event(name, f"i{n}", kind, ts=now + 1_000, request_id=request)
                    for n in shown[luck < chances]
                ]
            truth.append(np.stack([click, like], axis=1))
    return messages, np.concatenate(truth)


def examples_of(messages, settings=None, **options):
    timeline = [(getattr(message, "ts", None) or 0, message) for message in messages]
    return collect(lambda: timeline, Settings.model_validate(settings or {}), **options)


def write(path, messages):
    path.write_bytes(msgspec.json.Encoder().encode_lines(messages))
    return path


@cache
def trained():
    from rerank.learning.ranking.training import train

    messages = catalog() + traffic(300)[0]
    return SimpleNamespace(messages=messages, **train(examples_of(messages), Architecture())._asdict())
