"""From a recording to the figures of a report."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, islice
from tempfile import TemporaryFile

import msgspec

from rerank.evaluation.bench import Bench
from rerank.evaluation.curves import THETAS, assess, recommend
from rerank.evaluation.figures import FIGURES_FORMAT, Figures, Traffic
from rerank.evaluation.generations import RecordedTuning
from rerank.evaluation.quality import Judge
from rerank.inprocess import Engine
from schemas.decoding import decode_event, decode_request
from schemas.errors import BadRecord
from schemas.generations import Generation, Params
from schemas.rewards import Reward
from schemas.settings import Settings
from streams.errors import UserError
from streams.progress import progress
from streams.recordings import BadLines, Entry
from streams.replay import engine_for, results
from streams.report.examples import Examples
from streams.report.sample import Sample

_ITEMS_AT_ONCE = 4096


def study(
    entries: Iterable[Entry],
    sources: list[str],
    compared: Mapping[str, Settings],
    bad: BadLines,
    max_lists: int,
    max_loss: float,
) -> Figures:
    """The curves vary the first of the `compared` settings. Recorded params override none of them."""
    engines = [engine_for(settings) for settings in compared.values()]
    bench, recorded = Bench(engines), RecordedTuning(engines[0].world.settings)
    given = dict(zip(compared, bench.trials, strict=True))
    varied = {method: [bench.vary(method, theta) for theta in thetas] for method, thetas in THETAS.items()}
    undiversified = bench.vary("none", 1.0)

    with TemporaryFile() as spool:
        sample = Sample(spool, max_lists)
        for entry in entries:
            try:
                _take(entry, engines, sample, recorded, bad)
            except BadRecord as problem:
                bad.refuse(entry, problem)
        if not sample.lists:
            raise UserError(f"no usable candidate list in {', '.join(sources)}")
        examples = Examples(sample.lists, feeds=1 + len(engines))
        times = _replay(sample, bench, engines, bad, examples)
        shown = examples.described(sample, bench.offered)

    judge, offered = Judge(bench.offered), bench.offered
    baseline = assess(judge, "score order", bench.score_order)
    settings = [assess(judge, name, trial, baseline) for name, trial in given.items()]
    end = assess(judge, "none", undiversified, baseline)
    curves = {method: [assess(judge, method, t, baseline) for t in own] for method, own in varied.items()}
    traffic = Traffic(
        sources=sources,
        recorded_lists=sample.recorded_lists,
        lists=len(offered.users),
        users=len(set(offered.users)),
        users_cut_short=sample.users_cut_short,
        clicked_lists=judge.clicked_lists,
        stray_clicks=offered.stray_clicks,
        bad_lines=bad.count,
        first_ts=min(times),
        last_ts=max(times),
    )
    return Figures(
        FIGURES_FORMAT,
        traffic,
        baseline.outcome,
        [point.outcome for point in settings],
        {method: [point.outcome for point in (*points, end)] for method, points in curves.items()},
        recommend([settings[0], end, *(point for points in curves.values() for point in points)], max_loss),
        shown,
        recorded.figures(),
    )


def _replay(
    sample: Sample, bench: Bench, engines: Sequence[Engine], bad: BadLines, examples: Examples
) -> list[int]:
    """Returns the times of the lists."""
    times: list[int] = []
    with progress(f"Trying {len(bench.trials)} settings", sample.lists, "lists") as shown:
        for kind, entries in groupby(sample, lambda entry: entry.kind):
            while kind == "items" and (items := list(islice(entries, _ITEMS_AT_ONCE))):
                list(results(engines[0], items, bad))  # The first engine names the bad ones.
                for engine in engines[1:]:
                    engine.world.apply(kind, [item.record for item in items])
            for entry in entries:
                value, timestamp = entry.record.value, entry.record.timestamp
                if kind == "events":
                    bench.observe(decode_event(value), timestamp)
                    continue
                request = decode_request(value, [], scores_required=_needs_scores(engines))
                if feeds := bench.rank(request, timestamp):
                    examples.offer(len(times), request, feeds)
                    times.append(timestamp)
                shown.advance()
    return times


def _needs_scores(engines: Sequence[Engine]) -> bool:
    return any(engine.world.model is None for engine in engines)


def _take(
    entry: Entry, engines: Sequence[Engine], sample: Sample, recorded: RecordedTuning, bad: BadLines
) -> None:
    value = entry.record.value
    if entry.kind == "items":
        sample.add_item(entry)
    elif entry.kind == "events":
        event = decode_event(value)
        if not all(engine.world.why_ignored(event) for engine in engines):
            sample.add_event(entry, event)
    elif entry.kind == "candidates":
        problems: list[BadRecord] = []
        # A list that any of the settings would refuse is left out for all, so that they see the same.
        for engine in engines:
            problems.clear()
            request = engine.world.read_request(value, problems)
        sample.add_request(entry, request)
        if problems:
            bad.refuse(entry, BadRecord.of_parts(problems))
    elif entry.kind in ("rewards", "params") and value:
        try:
            if entry.kind == "rewards":
                recorded.add_reward(msgspec.json.decode(value, type=Reward))
            elif isinstance(params := msgspec.json.decode(value, type=Params), Generation):
                recorded.add_generation(params)
        except ValueError as error:
            raise BadRecord("invalid_field", str(error)) from None
