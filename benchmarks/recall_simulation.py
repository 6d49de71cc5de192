"""What cross-domain vectors do to value content, with no quota: `python -m benchmarks.recall --simulation`.

Simulated people use the feed and the other business lines for some days, and EGES learns from those events.
The same people then start afresh under each set-up, with the same luck.
"""

import numpy as np
from msgspec.structs import replace

from rerank.hashing import keys
from rerank.learning.eges.features import features_of
from rerank.learning.eges.graph import Behaviour
from rerank.learning.eges.training import Options, train, walks_over
from rerank.simulation import subjects
from rerank.simulation.inprocess import InProcess
from rerank.simulation.population import Population
from schemas.settings import Settings

LEARNING_DAYS, DAYS, SEEDS = 8, 5, (0, 1)
# People browse the other lines at dawn and read the feed later, so a session has to span the day.
OPTIONS = Options(session_minutes=16 * 60)
PLAIN = Settings()
RECALLING = Settings.model_validate(
    {"recall": {"enabled": True, "authors": 0, "topics": 0, "fresh": 0, "tail": 0, "types": subjects.FORMATS}}
)


class RememberingOtherLines(InProcess):
    """Not the product: it also searches from a user's clicks in the other business lines."""

    def observe(self, events):
        super().observe(events)
        for event in events:
            if event.domain:
                user = self.engine.users[event.user_id]
                user.advance(event.ts, PLAIN.memory)
                user.clicks = (user.clicks + keys([event.item_id]).tobytes())[-8 * PLAIN.memory.clicks :]


SET_UPS = {
    "no recall, feed-only vectors": (InProcess, PLAIN, False),
    "no recall, cross-domain vectors": (InProcess, PLAIN, True),
    "neighbours, feed-only vectors": (InProcess, RECALLING, False),
    "neighbours, cross-domain vectors": (InProcess, RECALLING, True),
    "not the product: also from clicks in other lines": (RememberingOtherLines, RECALLING, True),
}


def catalogs(users, seed):
    """The items with vectors from the feed's events alone, and from all lines' events."""
    population, events = Population(users, seed), []
    items = [replace(item, embedding=None) for item in population.items()]
    ranker = InProcess(PLAIN, items, tap=lambda kind, message, _: kind == "events" and events.append(message))
    for _ in range(LEARNING_DAYS):
        population.live_day(ranker)
    person, row_of, features = (
        {name: i for i, name in enumerate(population.user_ids)},
        population.content.row_of,
        features_of(items),
    )
    for cross_domain in (False, True):
        signs = [
            (person[event.user_id], row_of[event.item_id], event.ts)
            for event in events
            if event.type != "hide" and (cross_domain or not event.domain)
        ]
        vectors = train(walks_over(Behaviour(*np.array(signs).T), len(items), OPTIONS), features, OPTIONS)
        yield [replace(item, embedding=vector) for item, vector in zip(items, vectors.tolist(), strict=True)]


def run(users):
    totals = {label: [] for label in SET_UPS}
    for seed in SEEDS:
        items = list(catalogs(users, seed))
        for label, (kind, settings, cross_domain) in SET_UPS.items():
            population, ranker = Population(users, seed), kind(settings, items[cross_domain])
            days = [population.live_day(ranker) for _ in range(DAYS)]
            totals[label].append(
                np.sum([(d.impressions, d.value_impressions, d.clicks, d.value_clicks) for d in days], axis=0)
            )
    print(f"Simulated: {users:,} people, {DAYS} days, {len(SEEDS)} seeds\n")
    print("| set-up | value share shown | value share of clicks | clicks | against the first, by seed |")
    print("| --- " * 5 + "|")
    first = np.array(next(iter(totals.values())))[:, 2]
    for label, by_seed in totals.items():
        shown, value_shown, clicks, value_clicks = np.sum(by_seed, axis=0)
        changes = ", ".join(f"{change:+.1%}" for change in np.array(by_seed)[:, 2] / first - 1)
        print(
            f"| {label} | {value_shown / shown:.1%} | {value_clicks / clicks:.1%} | {clicks:,} | {changes} |"
        )
