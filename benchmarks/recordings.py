"""CPU time to read a recording in time order, beside merely parsing each of its lines with orjson."""

import random
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import orjson

from schemas.settings import Settings
from streams.files import writing
from streams.recordings import BadLines, envelope_line, read

LISTS = 30_000
ROUNDS = 3


def write_forms(folder: Path) -> dict[str, Path]:
    chance = random.Random(1)
    pages = [
        [{"item_id": f"i{chance.randrange(100_000)}", "score": round(chance.random(), 6)} for _ in range(105)]
        for _ in range(100)
    ]
    lines = [
        orjson.dumps(
            {"request_id": f"r{n}", "user_id": f"u{n % 999}", "ts": 1_700_000_000_000 + n}
            | {"candidates": chance.choice(pages)},
            option=orjson.OPT_APPEND_NEWLINE,
        )
        for n in range(LISTS)
    ]
    forms = {name: folder / name for name in ("bare, in order", "bare, shuffled", "kcat envelopes")}
    forms["bare, in order"].write_bytes(b"".join(lines))
    forms["bare, shuffled"].write_bytes(b"".join(chance.sample(lines, LISTS)))
    with writing(forms["kcat envelopes"]) as writer:
        for entry in read([forms["bare, in order"]], Settings(), BadLines()):
            writer.write(envelope_line(entry.record))
    return forms


def parse_lines(path: Path) -> Iterable[object]:
    with path.open("rb") as lines:
        for message in map(orjson.loads, lines):
            yield orjson.loads(message["payload"]) if "payload" in message else message


def microseconds(reader: Callable[[], Iterable[object]]) -> float:
    spent = []
    for _ in range(ROUNDS):
        started = time.process_time()
        count = sum(1 for _ in reader())
        spent.append((time.process_time() - started) / count * 1e6)
    return min(spent)


def main() -> None:
    print("| recording | bytes a line | read and sort, µs a line | orjson, µs a line |")
    print("| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for name, path in write_forms(Path(folder)).items():
            ours = microseconds(partial(read, [path], Settings(), BadLines()))
            peer = microseconds(partial(parse_lines, path))
            print(f"| {name} | {path.stat().st_size // LISTS:,} | {ours:.1f} | {peer:.1f} |")


if __name__ == "__main__":
    main()
