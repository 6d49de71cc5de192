import tomllib

import pytest
from typer.testing import CliRunner

from schemas.settings import Settings
from streams.cli.app import build
from streams.config import load_settings
from streams.errors import UserError


def test_a_flag_wins_over_set_which_wins_over_the_environment_and_the_file(tmp_path, monkeypatch):
    file = tmp_path / "settings.toml"
    file.write_bytes(
        b'\xef\xbb\xbfbrokers = "a:1"\r\n[diversity]\r\ntheta = 0.1\r\nwindow = 1\r\nmethod = "mmr"'
    )
    monkeypatch.setenv("FEEDLOOM_DIVERSITY_THETA", "0.2")
    monkeypatch.setenv("FEEDLOOM_DIVERSITY__WINDOW", "2")
    settings = load_settings(file, ["diversity.window=3", "brokers=b:2"], brokers="c:3")
    diversity = settings.diversity
    assert (diversity.method, diversity.theta, diversity.window, settings.brokers) == ("mmr", 0.2, 3, "c:3")


def test_what_kubernetes_injects_is_ignored(monkeypatch):
    for name in "FEEDLOOM_PORT", "FEEDLOOM_REDIS_PORT", "FEEDLOOM_MONITORING_PORT":
        monkeypatch.setenv(name, "tcp://127.0.0.1:80")
    assert load_settings().monitoring.port is None


def test_text_stays_text_and_lists_need_no_brackets():
    settings = load_settings(None, ["namespace=1.10", "topics.replies=a, b", "events.types.Tap=click"])
    assert (settings.namespace, settings.topics.replies) == ("1.10", ("a", "b"))
    assert settings.events.meaning("TAP") == "click"


@pytest.mark.parametrize("password", ["123#abc", "1_000", "0x1F", "[1]", '"a"'])
def test_a_password_is_never_read_as_toml(password):
    login = ["security.protocol=sasl_ssl", "sasl.username=me", f"sasl.password={password}"]
    settings = load_settings(None, [f"kafka.{one}" for one in login])
    assert settings.kafka.sasl_password.get_secret_value() == password


def test_a_profile_inherits_what_it_leaves_out():
    settings = load_settings(None, ["diversity.theta=0.3", "profiles.b.diversity.method=mmr"])
    assert (settings.profiles["b"].diversity.theta, settings.diversity.method) == (0.3, "dpp")


@pytest.mark.parametrize(
    ("assignment", "named"),
    [
        ("diversity.thetta=1", "unknown setting diversity.thetta"),
        ("diversity.theta=2", "diversity.theta"),
        ("diversity.theta=nan", "diversity.theta"),
        ("days.timezone=Mars", "time zone"),
        ("events.types.tap=touch", "touch"),
        ("tuning.profiles=missing", "missing"),
        ("topics.feeds=feedloom.events", "same name"),
        ("value_share.target=0.2", "which content"),
        ("rules.block.g.tags=[a,b]", "rules.block.g.tags: write a list"),
        ("rules.block.g.tags=", "rules.block.g.tags: write a list"),
        ("theta", "key=value"),
    ],
)
def test_a_mistake_is_named(assignment, named):
    with pytest.raises(UserError, match=named):
        load_settings(None, [assignment])


@pytest.mark.parametrize(
    "url",
    [
        "redis://me:hunter2@host:1/0",
        "redis://host?password=hunter2",
        "redis://:a@hunter2?@host",
        ":hunter2@host",
        "redis://:hunter2://x@host",
    ],
)
def test_config_prints_no_secret(url):
    login = ["security.protocol=sasl_ssl", "sasl.username=me", "sasl.password=hunter2"]
    printed = CliRunner().invoke(
        build(), ["config", "--redis", url, *(f"--set=kafka.{one}" for one in login)]
    )
    assert tomllib.loads(printed.stdout)["kafka"]["sasl_username"] == "me"
    assert "hunter2" not in printed.output


def test_what_config_prints_can_be_loaded(tmp_path):
    assignments = ["profiles.b.diversity.method=mmr", 'rules.boost.v={types="video", by=1}']
    file = tmp_path / "settings.toml"
    file.write_text(CliRunner().invoke(build(), ["config", *(f"--set={one}" for one in assignments)]).stdout)
    assert load_settings(file).model_dump() == load_settings(None, assignments).model_dump()


@pytest.mark.parametrize(
    ("key", "text", "toml"),
    [
        ("rules.block.no_bets.tags", "casino, betting", '["casino", "betting"]'),
        ("rules.block.g.tags", '"a,b"', '["a,b"]'),
        ("rules.block.g.tags", '"a", "b"', '["a", "b"]'),
        ("rules.block.g.items", "007,1.10", '["007", "1.10"]'),
        ("rules.block.g.attributes.home_city", "Leeds,York", '["Leeds", "York"]'),
        ("rules.block.g.attributes.paid", "true,3.0", "[true, 3]"),
        ("rules.block.g", '{tags = "a"}', '{tags = "a"}'),
        ("value_share.categories", "housing,cars", '["housing", "cars"]'),
        ("value_share.categories", '[["jobs", "drivers"]]', '[["jobs", "drivers"]]'),
        ("profiles.x.recall.types", "video,article", '["video", "article"]'),
        ("profiles.x.rules.block.g.authors", "a,b", '["a", "b"]'),
        ("profiles.x.diversity.theta", "0.25", "0.25"),
        ("recall.quotas.item_cf", "1_000", "1000"),
        ("tuning.bounds.theta", "0.3,0.5", "[0.3, 0.5]"),
        ("events.types.tap", "click", '"click"'),
        ("events.domain", '"shop"', '"shop"'),
        ("events.domain", "true", '"true"'),
        ("brokers", "[::1]:9092,b:1", '"[::1]:9092,b:1"'),
        ("kafka.client.id", "'me'", '"me"'),
    ],
)
@pytest.mark.parametrize("dot", [".", "_", "__"])
def test_set_and_variables_mean_what_the_file_does(key, text, toml, dot, monkeypatch):
    if dot != ".":
        monkeypatch.setenv(f"FEEDLOOM_{key.upper().replace('.', dot)}", text)
    settings = load_settings(None, [f"{key}={text}"] if dot == "." else [])
    assert settings == Settings.model_validate(tomllib.loads(f"{key} = {toml}"))


def test_a_list_of_numbers_needs_no_brackets():
    assert load_settings(None, ["rules.pin.p.places=1,3", "rules.pin.p.types=ad"]).rules.pin["p"].places == (
        1,
        3,
    )


def test_a_variable_finds_a_name_that_it_cannot_spell(tmp_path, monkeypatch):
    (file := tmp_path / "settings.toml").write_text("profiles.Home-B.diversity.theta = 0.1")
    monkeypatch.setenv("FEEDLOOM_PROFILES__HOME_B__DIVERSITY__THETA", "0.2")
    monkeypatch.setenv("FEEDLOOM_RECALL__QUOTAS__itemCF", "5")
    settings = load_settings(file)
    assert {name: own.diversity.theta for name, own in settings.profiles.items()} == {"Home-B": 0.2}
    assert settings.recall.quotas == {"itemCF": 5}


@pytest.mark.parametrize(
    "name",
    [
        "",
        "WORKER",
        "REDIS_SERVICE_HOST",
        "PROFILES_SERVICE_HOST",
        "RULES__BLOCK__G__TAG",
        "RULES_BLOCK_G_TAG",
    ],
)
def test_an_unknown_variable_changes_nothing(name, monkeypatch):
    monkeypatch.setenv(f"FEEDLOOM_{name}", "1")
    assert load_settings() == Settings()
