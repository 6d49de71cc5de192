"""A few feeds to show before and after, with the titles that the engine does not keep."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from rerank.evaluation.figures import Example, Shown
from rerank.evaluation.logs import Offered
from rerank.hashing import key
from schemas.decoding import decode_item
from schemas.errors import BadRecord
from schemas.messages import Feed, Item, Request
from streams.recordings import Entry

_EXAMPLES = 4
_PLACES = 20
_CHARACTERS = 200


class Examples:
    """Lists at even steps through the traffic, so that none is chosen for looking good."""

    def __init__(self, lists: int, feeds: int) -> None:
        self._numbers = {lists * step // _EXAMPLES for step in range(_EXAMPLES)}
        self._feeds = feeds
        self._kept: dict[int, tuple[Request, list[list[str]]]] = {}

    def offer(self, number: int, request: Request, feeds: Sequence[Feed | None]) -> None:
        if number in self._numbers:
            ids = [[i.item_id for i in feed.items[:_PLACES]] if feed else [] for feed in feeds[: self._feeds]]
            self._kept[number] = (request, ids)

    def described(self, entries: Iterable[Entry], offered: Offered) -> list[Example]:
        wanted = {item_id for _, feeds in self._kept.values() for feed in feeds for item_id in feed}
        catalog: dict[str, Item] = {}
        for entry in entries:
            if entry.kind == "items":
                with suppress(BadRecord):  # It was named when the catalog was loaded.
                    if (item := decode_item(entry.record.value, [])).item_id in wanted:
                        catalog[item.item_id] = item
        examples = []
        for number, (request, feeds) in self._kept.items():
            inline = {candidate.item_id: candidate for candidate in request.candidates or ()}
            clicked = offered.clicked_keys(number)
            shown = [
                [_shown(i, [known[i] for known in (inline, catalog) if i in known], clicked) for i in feed]
                for feed in feeds
            ]
            examples.append(Example(request.request_id, request.user_id, shown))
        return examples


def _shown(item_id: str, descriptions: Sequence[Item], clicked: set[int]) -> Shown:
    title = next((str(item.title) for item in descriptions if item.title is not None), None)
    category = next(filter(None, map(_path, descriptions)), None)
    return Shown(
        item_id, title and title[:_CHARACTERS], category and category[:_CHARACTERS], key(item_id) in clicked
    )


def _path(item: Item) -> str:
    levels = item.category if isinstance(item.category, list) else [item.category]
    return " / ".join(str(level) for level in levels if level not in (None, ""))
