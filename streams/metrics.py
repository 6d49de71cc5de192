"""The worker's Prometheus metrics. Counters are exact; what would cost a call a record is sampled."""

import collections
import time
from collections.abc import Iterable, Mapping

import numpy as np
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    Summary,
    disable_created_metrics,
)

from rerank.ranking import Ranked
from rerank.world import World
from schemas.messages import Record
from streams.drafts import Batch

LATENCY_SAMPLE = 8

_LATENCIES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 600)
_BATCH_SIZES = (1, 4, 16, 64, 128, 255)
_NOTES = {
    "retry": ("retries", "Records that repeated a request_id or an event_id."),
    "conflict": ("conflicts", "Writes of a user that lost the compare-and-set and were redone."),
    "redelivered": ("redelivered_records", "Records that came again and changed nothing."),
    "expired": ("expired_lists", "Lists that were past their deadline."),
    "unreadable": ("unreadable_users", "Stored values that were set aside."),
    "newer_format": ("newer_format_users", "Stored values of a later release, left as they are."),
    "foreign_event": ("foreign_events", "Events of another domain."),
    "unknown_event": ("unknown_events", "Events of an unknown type."),
}


class Metrics:
    def __init__(self, world: World) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._world = world
        self._lists_topic = world.settings.topic("candidates")
        self._until_latency = 0

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "feedloom", registry=self.registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, "feedloom", registry=self.registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(name, meaning, (), "feedloom", registry=self.registry, buckets=buckets)

        records = counter("records", "Input records whose outputs were delivered.", "topic")
        self._lists, self._events = records.labels("candidates"), records.labels("events")
        self._feeds = counter("feeds", "Feeds that were ranked.")
        self._candidates = counter("candidates", "Candidates of the ranked lists.")
        self._misses = counter("catalog_misses", "Candidates that the catalog did not know.")
        self._gave_way = counter("rules_gave_way", "Feeds that broke a rule to be full.", "profile", "rule")
        self._dead_letters = counter("dead_letters", "Dead letters.", "cause")
        self._notes = {note: counter(*described) for note, described in _NOTES.items()}
        self.refused_models = counter("refused_models", "Model files that could not be used.")
        self._latency = histogram("latency_seconds", "From a list's timestamp to its feed's ack.", _LATENCIES)
        self._batch_size = histogram("batch_records", "Records in a batch.", _BATCH_SIZES)
        self._categories = Summary(
            "feed_categories", "Distinct categories in a feed.", ["order"], "feedloom", registry=self.registry
        )
        self._lag = gauge("lag_records", "Records not yet committed.", "topic", "partition")
        self._waiting = gauge("waiting", "1 while the worker waits for a server.", "server")
        self._items = gauge("catalog_items", "Items in the catalog.")
        self._generation = gauge("generation", "The newest generation that is known.", "profile")
        self._passthrough = gauge("passthrough", "1 while all feeds are in the order they came in.")
        self._model = gauge("model_info", "The model in use.", "id")

    def count(self, records: list[Record], batch: Batch) -> None:
        """Of a batch whose outputs the broker has accepted."""
        self._batch_size.observe(len(records))
        if lists := [record for record in records if record.topic == self._lists_topic]:
            self._lists.inc(len(lists))
            now = time.time()
            for record in lists[self._until_latency :: LATENCY_SAMPLE]:
                self._latency.observe(max(0, now - record.timestamp / 1000))
            self._until_latency = (self._until_latency - len(lists)) % LATENCY_SAMPLE
            self._count_feeds(batch)
        if len(lists) < len(records):
            self._events.inc(len(records) - len(lists))
        if batch.notes:
            for note, times in collections.Counter(batch.notes).items():
                self._notes[note].inc(times)
        self.count_dead_letters(batch.causes)

    def count_dead_letters(self, causes: Iterable[str]) -> None:
        for cause in causes:
            self._dead_letters.labels(cause).inc()

    def take_readings(self, lag: Mapping[tuple[str, int], int], waiting: Mapping[str, bool]) -> None:
        world = self._world
        _replace(self._lag, {(topic, str(partition)): count for (topic, partition), count in lag.items()})
        _replace(self._waiting, {(server,): waits for server, waits in waiting.items()})
        _replace(self._generation, {(name,): world.schedule.newest(name) or 0 for name in world.profiles})
        _replace(self._model, {(world.model.id,): 1} if world.model else {})
        self._items.set(len(world.catalog))
        self._passthrough.set(world.schedule.passthrough)

    def _count_feeds(self, batch: Batch) -> None:
        self._feeds.inc(len(batch.feeds))
        self._candidates.inc(sum([feed.candidates for feed in batch.feeds]))
        self._misses.inc(sum([feed.catalog_misses for feed in batch.feeds]))
        for feed in batch.feeds:
            if feed.violations:
                for rule in feed.profile.rules.violated(feed.violations):
                    self._gave_way.labels(feed.profile.name, rule).inc()
        for ranked in batch.samples:
            self._measure_diversity(ranked)

    def _measure_diversity(self, ranked: Ranked) -> None:
        paths = ranked.slate.rows["path"][ranked.history :]
        by_score = np.lexsort((-ranked.given, ranked.tiers < 0))[: len(ranked.picks)]
        for order, picks in (("score", by_score), ("feed", ranked.picks)):
            self._categories.labels(order).observe(
                len({tuple(path) for path in paths[picks].tolist() if path[0]})
            )


def _replace(gauge: Gauge, values: Mapping[tuple[str, ...], float]) -> None:
    """Sets the samples first and then drops the others, so that no scrape finds the gauge empty."""
    for labels, value in values.items():
        gauge.labels(*labels).set(value)
    for sample in next(iter(gauge.collect())).samples:
        if (labels := tuple(sample.labels.values())) not in values:
            gauge.remove(*labels)
