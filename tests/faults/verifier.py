"""Checks the promise from the outside. It imports nothing of feedloom."""

from collections import Counter, defaultdict

import orjson

from tests.faults.traffic import HOT_USER, K, pool

OUTPUTS = ("feeds", "rewards", "dead-letters")
_TOTALS = ("lists", "impressions", "clicks", "interactions")


class Verifier:
    def __init__(self, traffic):
        self.feeds = {}
        self.repeated_feeds = 0
        self._traffic = traffic
        self._served = defaultdict(set)
        self._versions = {}
        self._newest = {}
        self._dead = {}
        self._wrong = []

    def add(self, records):
        for record in records:
            if record.topic().endswith("feeds"):
                self._add_feed(record.value())
            elif record.topic().endswith("rewards"):
                self._add_reward(record.value())
            else:
                self._dead[record.value()] = dict(record.headers())["cause"].decode()

    def violations(self):
        """Every way in which the outputs so far differ from those that the traffic calls for."""
        traffic, found = self._traffic, list(self._wrong)
        found += [f"no feed for {request}" for request in traffic.lists.keys() - self.feeds.keys()]
        for day in traffic.totals.keys() | self._newest.keys():
            expected, (_, got) = traffic.totals.get(day), self._newest.get(day, (0, None))
            if got != expected:
                found.append(f"totals of {day} are {got}, not {expected}")
        for value in traffic.bad.keys() | self._dead.keys():
            if (cause := self._dead.get(value)) != traffic.bad.get(value):
                found.append(f"dead letter {value[:60]!r} has cause {cause}, not {traffic.bad.get(value)}")
        return found

    def _add_feed(self, value):
        feed = orjson.loads(value)
        request = feed["request_id"]
        if request in self.feeds:
            self.repeated_feeds += 1
            if self.feeds[request] != hash(value):
                self._wrong.append(f"a repeat of the feed for {request} differs")
            return
        self.feeds[request] = hash(value)
        if request not in self._traffic.lists:
            self._wrong.append(f"a feed for {request}, which was never sent")
            return
        user, first = self._traffic.lists[request]
        items = {item["item_id"]: item["score"] for item in feed["items"]}
        if feed["user_id"] != user or len(items) != K or not items.items() <= pool(first).items():
            self._wrong.append(f"the feed for {request} does not fit its list")
        if user not in (None, HOT_USER):
            if self._served[user] & items.keys():
                self._wrong.append(f"{user} was served an item twice")
            self._served[user].update(items)

    def _add_reward(self, value):
        reward = orjson.loads(value)
        day, version = (reward["user_id"], reward["day"]), reward["version"]
        if self._versions.setdefault(hash((day, version)), hash(value)) != hash(value):
            self._wrong.append(f"version {version} of the reward for {day} has two values")
        if version > self._newest.get(day, (-1,))[0]:
            self._newest[day] = version, +Counter({name: reward[name] for name in _TOTALS})
