"""Reward totals counted again from the plain JSON of feeds and events, with none of feedloom's code."""

from collections import Counter, defaultdict
from itertools import pairwise

DAY, HALF_HOUR = 86_400_000, 1_800_000
TOTALS = ("lists", "impressions", "clicks", "interactions", "visits", "returned")


def counted(feeds, events):
    """By user and UTC day: the totals, then the first and the last item opened."""
    counts, times, opened = defaultdict(Counter), defaultdict(list), defaultdict(list)
    feeds = [feed for feed in feeds if feed["user_id"]]
    for message in feeds + [event for event in events if "domain" not in event]:
        key = message["user_id"], message["ts"] // DAY
        times[key].append(message["ts"])
        if "items" in message:
            counts[key].update(lists=1, impressions=len(message["items"]))
        elif message["type"] == "click":
            counts[key]["clicks"] += 1
            opened[key].append((message["ts"], message["item_id"]))
        elif message["type"] in ("like", "comment", "share", "follow", "bookmark"):
            counts[key]["interactions"] += 1
    totals = {}
    for (user, day), moments in times.items():
        count, items = counts[user, day], [item for _, item in sorted(opened[user, day])] or [None]
        count["visits"] = 1 + sum(
            later - earlier >= HALF_HOUR for earlier, later in pairwise(sorted(moments))
        )
        count["returned"] = (user, day + 1) in times
        totals[user, day] = (*(count[name] for name in TOTALS), items[0], items[-1])
    return totals


def reported(rewards):
    """The same, from the highest version of each reward."""
    return {
        (reward["user_id"], reward["day"]): (
            *(reward[name] for name in TOTALS),
            *(reward[end] and reward[end]["item_id"] for end in ("first", "last")),
        )
        for reward in sorted(rewards, key=lambda reward: reward["version"])
    }
