import asyncio
import json
import math
import shutil
from itertools import combinations
from statistics import mean

import msgspec
import numpy as np
import pytest
import tomli_w
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from rerank import Engine
from schemas.settings import Settings
from streams.cli.app import build
from streams.errors import UserError
from streams.redis_link import RedisLink
from streams.tuner.store import Store
from tests.support.broker import Broker
from tests.support.messages import DAY, MINUTE, T, event, ids, request, scored
from tests.support.recordings import kcat, lines
from tests.support.tuning import Site, reward

MARKUP = '<img src=x onerror="document.title=1"> & $x^$ {{ 7*7 }} 夜班'
ITEMS = {str(n): {"item_id": str(n), "category": f"<i>{n % 6}", "title": f"{MARKUP} {n}"} for n in range(40)}
SETTINGS = {
    "<b>calm&.toml": {"diversity": {"theta": 0.9}, "value_share": {"categories": ["<i>0"]}},
    "bold.toml": {"diversity": {"method": "mmr", "theta": 0.1}},
}


def report(*arguments, out):
    done = CliRunner().invoke(build(), ["report", *map(str, arguments), "--out", str(out)])
    assert done.exception is None or isinstance(done.exception, UserError), done.exception
    figures = out.with_suffix(".json")
    return json.loads(figures.read_text()) if figures.exists() else None, done


@pytest.fixture(scope="module")
def traffic():
    """Two pages for each of 35 users, each with clicks that name their list or do not."""
    random, pages = np.random.default_rng(3), []
    for number in range(70):
        names, user, ts = (
            random.permutation(list(ITEMS))[:20].tolist(),
            f"<u>{number % 35}",
            T + number * MINUTE,
        )
        page = request(scored(names), user_id=user, ts=ts)
        named = {"request_id": page["request_id"]} if number % 2 else {}
        clicked = [name for name in names[:14] if random.random() < 0.15]
        pages.append((page, [event("Click", name, user_id=user, ts=ts + 1, **named) for name in clicked]))
    return pages


@pytest.fixture(scope="module")
def made(traffic, tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("report"), []
    for name, settings in SETTINGS.items():
        (folder / name).write_text(tomli_w.dumps(settings))
        options += ["--config", folder / name]
    rewards = [reward(n, T // DAY, generation=1, arm=n % 2, clicks=4 + n % 2) for n in range(60)]
    recording = lines(
        *ITEMS.values(),
        *(message for page, clicks in traffic for message in (page, page, *clicks)),
        *(kcat("feedloom.rewards", each.user_id, msgspec.to_builtins(each)) for each in rewards),
    )
    (folder / "traffic.jsonl").write_text(recording)
    figures, done = report(folder / "traffic.jsonl", *options, out=folder / "page.html")
    assert done.exit_code == 0
    return figures, folder / "page.html"


def served(traffic, settings):
    engine, feeds = Engine(settings), []
    engine.add_items(ITEMS.values())
    for page, clicks in traffic:
        feeds.append(ids(engine.rank(page)))
        for click in clicks:
            engine.observe(click)
    return feeds


def by_hand(traffic, feeds):
    def dcg(places):
        return sum(1 / math.log2(place + 2) for place in places)

    clicked = [{click["item_id"] for click in clicks} for _, clicks in traffic]
    kinds = [[ITEMS[name]["category"] for name in feed] for feed in feeds]
    return {
        "ndcg": mean(
            dcg(place for place, name in enumerate(feed) if name in liked) / dcg(range(len(liked)))
            for feed, liked in zip(feeds, clicked, strict=True)
            if liked
        ),
        "categories": mean(len(set(feed)) for feed in kinds),
        "distance": mean(a != b for feed in kinds for a, b in combinations(feed, 2)),
        "repeats": sum(len(set(feeds[n]) & set(feeds[n + 35])) for n in range(35)) / 700,
        "item_coverage": len({name for feed in feeds for name in feed}) / 40,
        "value_share": mean(kind == "<i>0" for feed in kinds for kind in feed),
    }


def test_the_figures_match_a_count_by_hand_of_the_engines_feeds(traffic, made):
    figures, _ = made
    in_order = [[candidate["item_id"] for candidate in page["candidates"][:10]] for page, _ in traffic]
    on_curve = figures["curves"]["ssd"][1]
    cases = [
        (figures["score_order"], in_order),
        *zip(figures["settings"], (served(traffic, own) for own in SETTINGS.values()), strict=True),
        (on_curve, served(traffic, {"diversity": {"method": "ssd", "theta": on_curve["theta"]}})),
    ]
    for outcome, feeds in cases:
        expected = by_hand(traffic, feeds)
        found = {name: outcome["measures"][name]["level"]["value"] for name in expected}
        # Two items of one category are a thousandth apart.
        assert found.pop("distance") == pytest.approx(expected.pop("distance"), abs=1e-3)
        assert found == pytest.approx(expected)
    assert [[item["item_id"] for item in feed] for feed in figures["examples"][0]["feeds"]] == [
        feeds[0] for _, feeds in cases[:3]
    ]
    assert (figures["traffic"]["lists"], figures["traffic"]["users"]) == (70, 35)
    assert figures["tuning"][0]["days"][0]["lifts"]["clicks"]["value"] == pytest.approx(0.25)


@pytest.mark.parametrize("other", [{"type": "impression"}, {"type": "scroll"}, {"domain": "shop"}, {}])
def test_no_number_of_other_events_crowds_out_a_click(tmp_path, other):
    messages = []
    for number, name in enumerate("abc"):
        ts = T + number * MINUTE
        others = [event("like", name, ts=ts) | other] * 150
        messages += [request(scored(name), ts=ts), *others, event("click", name, ts=ts + 1)]
    (tmp_path / "t.jsonl").write_text(lines(*messages))
    figures, _ = report(tmp_path / "t.jsonl", out=tmp_path / "page.html")
    assert figures["traffic"]["clicked_lists"] == 3


@pytest.mark.parametrize(("lead", "clicked"), [(500, 1), (MINUTE, 1), (MINUTE + 1, 0)])
def test_a_click_may_be_stamped_a_minute_before_the_list_that_it_names(tmp_path, lead, clicked):
    named, between = request(scored("ab"), ts=T + lead), request(scored("ab"), ts=T + 1)
    click = event("click", "a", ts=T // 1000, request_id=named["request_id"])
    (tmp_path / "t.jsonl").write_text(lines(between, named, click))
    figures, _ = report(tmp_path / "t.jsonl", out=tmp_path / "page.html")
    assert (figures["traffic"]["clicked_lists"], figures["traffic"]["stray_clicks"]) == (clicked, 1 - clicked)


def test_the_report_measures_other_vectors(tmp_path):
    entries = [kcat("items", name, {"item_id": name, "embedding": [1, 0]}, T - 1) for name in "ab"]
    (tmp_path / "t.jsonl").write_text(lines(*entries, request(scored("ab"))))
    vectors = {"item_id": "a", "embedding": [1, 0]}, {"item_id": "b", "embedding": [-1, 0]}
    (tmp_path / "v.jsonl").write_text(lines(*vectors))
    figures, _ = report(tmp_path / "t.jsonl", "--vectors", tmp_path / "v.jsonl", out=tmp_path / "page.html")
    assert figures["score_order"]["measures"]["distance"]["level"]["value"] == pytest.approx(1, abs=1e-3)


def test_in_a_browser_the_page_loads_nothing_and_users_text_stays_text(made):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    figures, path = made
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        page, requests, complaints = browser.new_page(offline=True), [], []
        page.on("request", lambda sent: requests.append(sent.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        assert (requests, complaints) == ([path.as_uri()], [])
        assert page.locator("img, script, i, u").count() == 0
        assert page.locator(".title").first.inner_text().startswith(MARKUP)
        assert "<b>calm&.toml" in page.inner_text("#settings thead")
        assert page.inner_text("#recommendation h2").startswith("Recommended")
        assert f"{figures['settings'][1]['measures']['ndcg']['level']['value']:.3f}" in page.inner_text(
            "#ndcg"
        )
        assert [chart.bounding_box()["height"] > 200 for chart in page.locator("svg").all()] == [True, True]
        page.click("#curves summary")
        assert page.locator("#curves tbody tr:visible").count() == 19
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.parametrize("candidates", [[], scored("a")])
def test_bad_lines_are_named_and_a_scanty_rest_is_still_reported(tmp_path, candidates):
    (tmp_path / "t.jsonl").write_text("{\n" + lines(request(candidates, user_id=None), event("click", "zzz")))
    figures, done = report(tmp_path / "t.jsonl", out=tmp_path / "page.html")
    assert "t.jsonl:1: invalid_json" in done.stderr
    assert (done.exit_code, figures["traffic"]["bad_lines"], figures["recommended"]) == (1, 1, None)
    assert "No recommendation" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("page.html", "no usable candidate list"),
        ("t.html", "choose another"),
        ("no/page.html", "cannot write"),
    ],
)
def test_a_refused_report_leaves_every_file_as_it_was(tmp_path, out, cause):
    (tmp_path / "t.json").write_text(text := lines(ITEMS["0"]))
    _, done = report(tmp_path / "t.json", out=tmp_path / out)
    assert cause in str(done.exception)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_a_running_system_is_read_from_kafka_and_its_tuner_from_redis(servers, namespace, tmp_path):
    async def store_history():
        settings = Settings(namespace=namespace, redis=servers.redis)
        async with RedisLink.open(settings, patient=False) as link:
            await Store(settings, link).save(Site().live(3).state, b"")

    asyncio.run(store_history())
    broker = Broker(servers.brokers, namespace)
    broker.create("candidates")
    broker.send("candidates", [json.dumps(request(scored("abc"), user_id=user)) for user in range(5)])
    addresses = ["--brokers", servers.brokers, "--redis", servers.redis, "--set", f"namespace={namespace}"]
    figures, done = report(*addresses, out=tmp_path / "page.html")
    assert (done.exit_code, figures["traffic"]["users"]) == (0, 5)
    assert [(day["generation"], day["users"]) for day in figures["tuning"][0]["days"]] == [(1, 600)]
