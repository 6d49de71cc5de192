"""Rules as they read, on the messages themselves."""

from collections import Counter


def matches(selector, item):
    path, attributes = tuple(item.category or ()), item.attributes or {}
    wanted_and_had = [
        (selector.items, [item.item_id]),
        (selector.types, [item.type]),
        (selector.authors, [item.author]),
        (selector.tags, item.tags or []),
        (selector.categories, [path[:depth] for depth in range(1, 5)]),
        *((values, [str(attributes.get(name))]) for name, values in selector.attributes.items()),
    ]
    return all(wanted is None or set(wanted) & set(had) for wanted, had in wanted_and_had)


def group(limit, item):
    if not matches(limit, item):
        return None
    if limit.per == "category":
        return tuple(item.category or ())[: limit.level]
    return getattr(item, limit.per) if limit.per else "all"


def breaks_limit(limit, shown, item):
    recent = Counter(group(limit, earlier) for earlier in shown[-(limit.within - 1) :])
    return bool(group(limit, item)) and recent[group(limit, item)] >= limit.at_most


def breaks_pin(pin, place, item, rivals, last_place):
    """`place` counts from 1. The rivals are what is left of the item's tier, which lasts to `last_place`."""
    if place in pin.places:
        return not matches(pin, item)
    to_come = sum(place < later <= last_place for later in set(pin.places))
    return matches(pin, item) and sum(matches(pin, rival) for rival in rivals) <= to_come
